#include "tests/unit/scheduler/true_reasons.h"

#include <fmt/format.h>

#include "schema/base/text.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/slot_match.h"
#include "tests/naive_matcher/uneven.h"

namespace allot::negotiator::test {
namespace {

bool is_promise(const Blocker& reason) {
  return reason.detail.find("being stopped for it") != std::string::npos;
}

// The request as it stands in each of its partitions, with each of its choices of tokens.
std::vector<Request> in_each_partition(const Request& request) {
  std::vector<Request> requests{request};
  for (const TokenChoice& choice : request.other_tokens) requests.emplace_back(request).tokens = choice.tokens;
  const std::vector<Request> in_first = requests;
  for (const std::string& partition : request.other_partitions) {
    for (const Request& choice : in_first) requests.emplace_back(choice).facts.partition = partition;
  }
  return requests;
}

bool is_over(const Reservation& reservation, WallTime now) {
  return reservation.duration && reservation.start + *reservation.duration <= now;
}

bool overlaps(const Reservation& reservation, const JobFacts& facts, WallTime start) {
  return facts.reservation != reservation.name && !is_over(reservation, start) &&
         (!facts.time_limit || start + *facts.time_limit > reservation.start);
}

class ReasonCheck {
 public:
  explicit ReasonCheck(const Site& site)
      : site_(site), machines_(machines_of(site.policy.settings)), held_(counter_totals(site)) {
    for (const Machine& machine : machines_) left_[machine.name] = left_on(site, machine);
    for (const GroupPriority& next : site.scheduler->priorities(site.now).groups) line_.push_back(next.cluster);
    for (const auto& [group, reason] : site.reasons) {
      if (is_promise(reason) && site.demands.at(group).count > 0) promised_.push_back(group);
    }
  }

  bool is_true(int64_t group, const Request& request, const Blocker& reason) const {
    switch (reason.kind) {
      case BlockKind::rule:
      case BlockKind::token:
        return is_at_limit(request, reason);
      case BlockKind::resources:
        return is_promise(reason) ? !site_.victims.empty() : lacks_room(request, reason.limit);
      case BlockKind::no_machine:
        return lacks_machines(request, reason.never);
      case BlockKind::priority:
        return is_behind_a_rival(group, request, reason);
      case BlockKind::reserved:
        return is_kept_out(request, reason);
      case BlockKind::partition:
        return request.spread && reason.never && !fits_unevenly(request, Room::when_empty_and_open);
      default:
        return false;
    }
  }

 private:
  bool suits(const Request& request, const Machine& machine) const {
    const Reservation* own = site_.rules->reservation(request.facts.reservation);
    return contains(site_.rules->partition(request.facts.partition)->nodes, machine.name) &&
           allows_machine(request, machine) &&
           (own == nullptr || own->nodes.empty() || contains(own->nodes, machine.name));
  }

  bool is_open(const Machine& machine) const { return !site_.closed.contains(machine.name); }

  // Those of a job that is given `amount` of the resource, and otherwise what it asks for.
  std::vector<config::Rule> rules_given(const Request& request, const std::string& resource, Amount amount) const {
    Tres charged = site_.rules->least_charge(request, request.facts.partition);
    charged[resource] = std::max(charged[resource], amount);
    return site_.rules->rules_for(request.facts, charged, site_.now);
  }

  bool may_be_promised(const config::Rule& rule) const {
    for (const int64_t group : promised_) {
      const Request& request = site_.demands.at(group).request;
      for (const Request& choice : in_each_partition(request)) {
        for (const config::Rule& own : rules_given(choice, rule.resource, Amount{rule.token ? 0 : 1})) {
          if (own.counter == rule.counter) return true;
        }
      }
    }
    return false;
  }

  bool is_at_limit(const Request& request, const Blocker& reason) const {
    for (const config::Rule& rule : rules_given(request, reason.resource, reason.wanted)) {
      if (rule.limit != reason.limit || rule.key != reason.key || rule.resource != reason.resource) continue;
      return rule.maximum == reason.maximum && rule.wanted == reason.wanted &&
             (config::check(rule, held_.contains(rule.counter) ? held_.at(rule.counter) : Amount{}) ||
              may_be_promised(rule));
    }
    return false;
  }

  // Whether all of a machine, or the one type of GPU that it has left, might be more than a rule allows any job.
  bool may_be_too_much(const Request& request, const Tres& left) const {
    if (request.machines > 1) return false;
    for (const auto& [resource, amount] : left) {
      const bool is_type = resource.starts_with("gres/gpu:");
      if (!is_type && !(request.exclusive && resource == "cpu")) continue;
      const Amount given = request.exclusive ? amount : std::min(amount, amount_of(request.per_machine, "gres/gpu"));
      for (const config::Rule& rule : rules_given(request, resource, given)) {
        if (config::check(rule, {})) return true;
      }
    }
    return false;
  }

  // By MaxCPUsPerNode or ExclusiveUser.
  bool is_kept_off(const Request& request, const Machine& machine) const {
    const PartitionSpec& own = *site_.rules->partition(request.facts.partition);
    Amount cpus = request.exclusive ? Amount::whole(own.max_cpus_per_node.value_or(0)) : request.per_machine.at("cpu");
    for (const auto& [id, claim] : site_.claims) {
      for (const ClaimPart& part : claim.parts) {
        if (part.machine != machine.name) continue;
        if (claim.facts.user != request.facts.user &&
            (own.exclusive_user || site_.rules->partition(claim.facts.partition)->exclusive_user))
          return true;
        if (claim.facts.partition == own.name) cpus += part.resources.at("cpu");
      }
    }
    return own.max_cpus_per_node && cpus > Amount::whole(*own.max_cpus_per_node);
  }

  // Whether so much is free of enough GPUs, each by itself, and with no type that a cap may keep from the job.
  bool has_gpus_free(const Request& request, const Machine& machine) const {
    const Amount asked = amount_of(request.per_machine, "gres/gpu");
    const Amount each = std::min(asked, Amount::whole(1));
    Tres usable;
    for (const auto& [gpu, left] : gpus_left_on(site_, machine)) {
      const std::string type = "gres/gpu:" + machine.slots.front().devices[gpu].type;
      for (const std::string& resource : {std::string("gres/gpu"), type})
        usable[resource] += left >= each ? each : Amount{};
    }
    return std::ranges::all_of(request.per_machine, [&](const auto& entry) {
      return !entry.first.starts_with("gres/gpu") || entry.second <= amount_of(usable, entry.first);
    });
  }

  enum class Room { now, when_empty, when_empty_and_open };

  bool fits_unevenly(const Request& request, Room room) const {
    std::vector<Machine> machines = machines_;
    const PartitionSpec& partition = *site_.rules->partition(request.facts.partition);
    for (Machine& machine : machines) {
      Tres& capacity = machine.slots.front().capacity;
      const bool is_used = left_.at(machine.name) != capacity;
      const bool is_barred = !suits(request, machine) || (room != Room::when_empty_and_open && !is_open(machine)) ||
                             (room == Room::now ? request.exclusive && is_used : may_be_kept_from(request, machine));
      if (room == Room::now) {
        capacity = left_.at(machine.name);
        const auto is_idle = [](const auto& entry) { return entry.second == Amount::whole(1); };
        capacity["gres/gpu"] = Amount::whole(std::ranges::count_if(gpus_left_on(site_, machine), is_idle));
      }
      if (partition.max_cpus_per_node)
        capacity["cpu"] = std::min(capacity["cpu"], Amount::whole(*partition.max_cpus_per_node));
      if (is_barred) capacity.clear();
    }
    return !naive::numbers_of_machines(request, machines).empty();
  }

  // `limit` is what the reason says keeps it off the machines that have room.
  bool lacks_room(const Request& request, const std::string& limit) const {
    if (request.spread) return !limit.empty() || !promised_.empty() || !fits_unevenly(request, Room::now);
    int32_t with_room = 0;
    for (Machine machine : machines_) {
      const Tres& left = left_.at(machine.name);
      if (request.exclusive && left != machine.slots.front().capacity) continue;
      if (!limit.empty() && suits(request, machine) && is_kept_off(request, machine)) return true;
      machine.slots.front().capacity = left;
      if (is_open(machine) && has_gpus_free(request, machine) && suits(request, machine) &&
          !hardware_mismatch(request, machine) && !may_be_too_much(request, left)) {
        ++with_room;
      }
    }
    return with_room < request.machines || !promised_.empty();
  }

  // Whether all of a machine might be more than the job's reservation has, or than a reserve or a reservation leaves.
  bool may_be_kept_from(const Request& request, const Machine& machine) const {
    const Reservation* own = site_.rules->reservation(request.facts.reservation);
    const Tres& whole = machine.slots.front().capacity;
    const auto keeps_gpus = [](const auto& entry) { return entry.second.resources.contains("gres/gpu"); };
    return request.exclusive &&
           ((own != nullptr && !own->whole_nodes && whole.at("cpu") > own->resources.at("cpu")) ||
            (whole.contains("gres/gpu") && (!site_.policy.settings.reserves.empty() ||
                                            std::ranges::any_of(site_.policy.accounts.reservations, keeps_gpus))));
  }

  bool lacks_machines(const Request& request, bool never) const {
    // The machines that are open may be too many for a cap or a reserve, or have the GPUs that a cap is on.
    if (request.spread && !never && !site_.closed.empty() &&
        (request.exclusive || request.per_machine.contains("gres/gpu") ||
         std::ranges::count(site_.policy.settings.limits, "nodes", &NamedLimit::name) > 0))
      return true;
    if (request.spread) return !fits_unevenly(request, never ? Room::when_empty_and_open : Room::when_empty);
    return request.machines > std::count_if(machines_.begin(), machines_.end(), [&](const Machine& machine) {
             return (never || is_open(machine)) && suits(request, machine) && !hardware_mismatch(request, machine) &&
                    !may_be_too_much(request, machine.slots.front().capacity) && !may_be_kept_from(request, machine);
           });
  }

  bool is_behind_a_rival(int64_t group, const Request& request, const Blocker& reason) const {
    for (const int64_t other : line_) {
      // The line gives a group's place in its best partition only.
      // A job that is owed its share has an earmark wherever it stands.
      if (other == group && request.other_partitions.empty() && site_.policy.settings.tokens.shares.empty() &&
          !site_.rules->reservation("magnet"))
        return false;
      if (other == group || site_.reasons.at(other).never) continue;
      for (const Request& rival : in_each_partition(site_.demands.at(other).request)) {
        const auto suits_both = [&](const Machine& machine) {
          return suits(request, machine) && suits(rival, machine);
        };
        // What is left beside a reservation or a reserve is one amount for all its machines.
        const bool shares_a_set_aside = !site_.policy.accounts.reservations.empty();
        if (reason.resource.empty() ? shares_a_set_aside || std::any_of(machines_.begin(), machines_.end(), suits_both)
                                    : rival.tokens.contains(reason.resource)) {
          return true;
        }
      }
    }
    return false;
  }

  template <class Counts>
  Amount held_on_open_machines(const std::string& resource, const Counts& counts) const {
    Amount held;
    for (const auto& [id, claim] : site_.claims) {
      if (!counts(claim)) continue;
      if (resource.starts_with(kTokenPrefix)) held += amount_of(claim.charged, resource);
      for (const ClaimPart& part : claim.parts) {
        if (!site_.closed.contains(part.machine)) held += amount_of(part.resources, resource);
      }
    }
    return held;
  }

  // Whether the job would take some of `kept`, given which claims must also leave it free.
  template <class IsOutsider>
  bool would_take(const Blocker& reason, Amount kept, const IsOutsider& is_outsider) const {
    Amount capacity;
    if (reason.resource.starts_with(kTokenPrefix))
      capacity = site_.rules->token_maximum(reason.resource.substr(kTokenPrefix.size())).value_or(Amount{});
    for (const Machine& machine : machines_) {
      if (is_open(machine)) capacity += amount_of(machine.slots.front().capacity, reason.resource);
    }
    return held_on_open_machines(reason.resource, is_outsider) + reason.wanted + kept + kept_beside(reason) >
               capacity ||
           !promised_.empty();
  }

  // By the reserves and reservations that the reason says the job must also leave room for.
  Amount kept_beside(const Blocker& reason) const {
    const auto is_named = [&](const std::string& name) {
      return reason.detail.find(" " + name + " keeps", reason.detail.find("beside")) != std::string::npos;
    };
    Amount kept;
    for (const ReserveSpec& reserve : site_.policy.settings.reserves)
      kept += is_named(reserve.name) ? amount_of(reserve.maximum, reason.resource) : Amount{};
    for (const auto& [name, reservation] : site_.policy.accounts.reservations) {
      if (!is_named(name) || is_over(reservation, site_.now)) continue;
      kept += amount_of(reservation.resources, reason.resource);
      for (const Machine& machine : machines_) {
        if (contains(reservation.nodes, machine.name))
          kept += amount_of(machine.slots.front().capacity, reason.resource);
      }
    }
    return kept;
  }

  bool is_kept_out(const Request& request, const Blocker& reason) const {
    for (const ReserveSpec& reserve : site_.policy.settings.reserves) {
      if (reserve.name != reason.limit) continue;
      const auto is_long = [&](const auto& job) {
        const Reservation* own = site_.rules->reservation(job.facts.reservation);
        return !job.facts.time_limit || *job.facts.time_limit > reserve.jobs_under ||
               (own != nullptr && own->resources.contains(reason.resource));
      };
      return is_long(request) && would_take(reason, amount_of(reserve.maximum, reason.resource), is_long);
    }
    const Reservation& reservation = *site_.rules->reservation(reason.limit);
    const Amount kept = amount_of(reservation.resources, reason.resource);
    if (request.facts.reservation != reservation.name) {
      const auto is_outsider = [&](const Claim& claim) { return overlaps(reservation, claim.facts, claim.started); };
      return overlaps(reservation, request.facts, site_.now) &&
             (reservation.whole_nodes || would_take(reason, kept, is_outsider));
    }
    if (reason.resource.empty()) return reason.never ? is_over(reservation, site_.now) : site_.now < reservation.start;
    // Its own jobs hold their part of it on drained machines too.
    Amount held;
    for (const auto& [id, claim] : site_.claims) {
      if (claim.facts.reservation == reservation.name) held += amount_of(claim.charged, reason.resource);
    }
    return held + reason.wanted > kept || !promised_.empty();
  }

  const Site& site_;
  const std::vector<Machine> machines_;
  const std::map<std::string, Amount> held_;
  std::map<std::string, Tres> left_;
  std::vector<int64_t> line_;
  std::vector<int64_t> promised_;
};

}  // namespace

std::string false_reasons(const Site& site) {
  for (const auto& [group, demand] : site.demands) {
    if (demand.count > 0 && !site.reasons.contains(group)) return fmt::format("group {} has no reason\n", group);
  }
  const ReasonCheck check(site);
  std::string found;
  for (const auto& entry : site.demands) {
    const int64_t group = entry.first;
    if (entry.second.count == 0) continue;
    const Blocker& reason = site.reasons.at(group);
    const std::vector<Request> requests = in_each_partition(entry.second.request);
    const auto holds = [&](const Request& request) { return check.is_true(group, request, reason); };
    if (std::none_of(requests.begin(), requests.end(), holds))
      found += fmt::format("group {}: {}\n", group, describe(reason));
  }
  return found;
}

std::map<std::string, Amount> counter_totals(const Site& site, ClaimId left_out) {
  std::map<std::string, Amount> held;
  std::set<std::pair<std::string, std::string>> counted_machines;
  for (const auto& [id, claim] : site.claims) {
    for (const config::Rule& rule : site.rules->rules_for(claim.facts, claim.charged, site.now)) {
      if (id == left_out) continue;
      if (rule.resource != "node") held[rule.counter] += rule.wanted.value_or(Amount{});
      for (const ClaimPart& part : claim.parts) {
        if (rule.resource == "node" && counted_machines.emplace(rule.counter, part.machine).second)
          held[rule.counter] += Amount::whole(1);
      }
    }
  }
  return held;
}

std::map<size_t, Amount> gpus_left_on(const Site& site, const Machine& machine) {
  const std::vector<Device>& gpus = machine.slots.front().devices;
  std::map<size_t, Amount> left;
  for (size_t i = 0; i < gpus.size(); ++i) left[i] = Amount::whole(1);
  for (const auto& [id, claim] : site.claims) {
    for (const ClaimPart& part : claim.parts) {
      if (part.machine != machine.name) continue;
      for (const Device& gpu : part.devices)
        left[std::ranges::find(gpus, gpu) - gpus.begin()] -= std::min(part.resources.at("gres/gpu"), Amount::whole(1));
    }
  }
  return left;
}

Tres left_on(const Site& site, const Machine& machine) {
  Tres left = machine.slots.front().capacity;
  for (const auto& [id, claim] : site.claims) {
    for (const ClaimPart& part : claim.parts) {
      if (part.machine != machine.name) continue;
      for (const auto& [resource, amount] : part.resources) left[resource] -= amount;
    }
  }
  return left;
}

}  // namespace allot::negotiator::test
