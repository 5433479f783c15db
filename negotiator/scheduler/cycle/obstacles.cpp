#include "negotiator/scheduler/cycle/obstacles.h"

#include "config/rules/access.h"
#include "config/rules/terms.h"
#include "negotiator/scheduler/cycle/uneven_placement.h"
#include "schema/base/units.h"
#include "schema/jobs/job_attributes.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/slot_match.h"
#include "schema/resources/spread.h"

namespace allot::negotiator::scheduling {
namespace {

std::optional<Blocker> match_obstacle(const Match& match) {
  if (!match.is_complete())
    return pool_blocker("its user's jobs have costly expressions, and it is still being matched against the machines");
  if (match.too_costly.empty()) return std::nullopt;
  return plain_blocker(BlockKind::no_machine, "BadConstraints", match.too_costly, true);
}

// For a job that asks for no more than MaxCPUsPerNode, and would be given more: whole cores, or a fixed slot.
std::optional<Blocker> rounded_above_most_cpus(const config::Rulebook& rules, const Candidate& candidate,
                                               const SlotOption& option) {
  const PartitionRequest& terms = *candidate.terms;
  const int64_t given = option.want[kCpuColumn];
  if (!terms.most_cpus || given <= *terms.most_cpus || candidate.wanted(ResourceId::cpu) > *terms.most_cpus)
    return std::nullopt;
  Blocker blocker =
      plain_blocker(BlockKind::partition, "PartitionConfig",
                    fmt::format("the job would be given {} CPUs of a machine, and partition {} has MaxCPUsPerNode={}",
                                to_string(Amount{given}), terms.facts.partition, to_string(Amount{*terms.most_cpus})),
                    true);
  blocker.limit = "MaxCPUsPerNode";
  blocker.key = "partition " + terms.facts.partition;
  blocker.origin = rules.partition(terms.facts.partition)->origin;
  return blocker;
}

// For an uneven job that the machines could hold, but not as few or as little of each as its partition allows.
std::optional<Blocker> bound_on_spread(const config::Rulebook& rules, Request request,
                                       const std::vector<const Machine*>& machines) {
  if (!request.spread) return std::nullopt;
  Spread& spread = *request.spread;
  spread.units_per_machine = most_units_on_each(spread);
  if (const auto why = why_never_fits(request, machines)) {
    return plain_blocker(BlockKind::partition, "PartitionConfig",
                         fmt::format("its partition and its caps allow it {} on a machine: {}",
                                     units_in_words(spread, spread.units_per_machine), *why),
                         true);
  }
  spread.min_machines = request.machines;
  spread.max_machines = static_cast<int32_t>(most_machines_of(request));
  const auto why = why_never_fits(request, machines);
  const PartitionSpec* partition = rules.partition(request.facts.partition);
  if (!why || partition == nullptr) return std::nullopt;
  Blocker blocker = plain_blocker(BlockKind::partition, "PartitionNodeLimit",
                                  fmt::format("partition {} allows it {} to {} machines: {}", partition->name,
                                              spread.min_machines, spread.max_machines, *why),
                                  true);
  blocker.limit = partition->max_nodes ? "MaxNodes" : "MinNodes";
  blocker.key = "partition " + partition->name;
  blocker.origin = partition->origin;
  return blocker;
}

// Where the machines are large enough, and have the names and features that the job asks for.
std::string other_mismatch(const Request& request) {
  const bool has_others = request.ad.contains(attr::kRequirements);
  if (const auto gpus = request.ad.find(attr::kRequireGpus); gpus != request.ad.end()) {
    return fmt::format("no machine that {} has enough GPUs with {}",
                       has_others ? "its requirements and START allow" : "will take it", gpus->second);
  }
  if (request.spread && request.spread->contiguous) return "too few of the machines that suit it are in a row";
  return "its requirements, or the machines' START, rule out every machine that is large enough";
}

}  // namespace

void Obstacles::add_partition_obstacles(const Candidate& candidate, std::vector<Blocker>& found) const {
  const JobFacts& facts = candidate.terms->facts;
  if (facts.partition.empty()) return;
  const PartitionSpec* partition = context_.rules->partition(facts.partition);
  const auto add = [&](const std::string& reason, const std::string& field, const std::string& words, bool never) {
    found.push_back(
        plain_blocker(BlockKind::partition, reason, fmt::format("partition {} {}", facts.partition, words), never));
    found.back().limit = field;
    found.back().key = "partition " + facts.partition;
    if (partition != nullptr) found.back().origin = partition->origin;
  };
  if (partition == nullptr) return add("PartitionConfig", "PartitionName", "no longer exists", true);
  if (partition->state == PartitionState::down) add("PartitionDown", "State", "is down", false);
  if (partition->state == PartitionState::inactive) add("PartitionInactive", "State", "is inactive", false);
  if (const auto closed = config::closed_partition(*context_.rules, *partition, facts))
    add(closed->reason, closed->field, closed->words, true);
}

void Obstacles::add_broken_bounds(const Candidate& candidate, std::vector<Blocker>& found) const {
  const config::JobSize size =
      candidate.terms->spread != nullptr
          ? config::bounded_size_of(candidate.terms->spread->request)
          : config::JobSize{candidate.terms->machines, Amount{candidate.wanted(ResourceId::cpu)},
                            Amount{candidate.wanted(ResourceId::memory)}, candidate.terms->exclusive};
  for (const auto broken : {config::broken_partition_bounds, config::broken_memory_caps}) {
    for (Blocker& bound : broken(*context_.rules, candidate.terms->facts, size)) found.push_back(std::move(bound));
  }
}

std::optional<Blocker> Obstacles::reservation_obstacle(const Candidate& candidate) const {
  const std::string& name = candidate.terms->facts.reservation;
  if (name.empty()) return std::nullopt;
  const Reservation* reservation = candidate.terms->span.reservation;
  const config::Period window = reservation == nullptr ? config::Period{} : window_of(*reservation, context_.now);
  const bool is_over = window.end <= context_.now;
  // Only its submit daemon knows the user's groups.
  const bool is_closed =
      !is_over && !config::is_guest(*context_.rules, *reservation, candidate.terms->facts, reservation->groups);
  if (!is_over && !is_closed && (reservation->floats_ahead || window.start <= context_.now)) return std::nullopt;
  const std::string words = is_over     ? "has ended"
                            : is_closed ? "is no longer open to its user or account"
                                        : "begins at " + format_timestamp(window.start);
  Blocker blocker = plain_blocker(BlockKind::reserved, "Reservation", fmt::format("its reservation {} {}", name, words),
                                  is_over || is_closed);
  blocker.limit = name;
  return blocker;
}

Blocker Obstacles::unsuitable_machines(const Candidate& candidate) const {
  const JobFacts& facts = candidate.terms->facts;
  std::vector<const Machine*> machines;
  for (const auto& [name, host] : hosts_.all()) {
    if (host.slots.empty()) continue;
    const SlotClass& kind = *host.slots.front().kind;
    if (in_partition(kind, facts.partition) && in_reservation(kind, facts.reservation))
      machines.push_back(&host.machine);
  }
  const Reservation* reservation = candidate.terms->span.reservation;
  if (machines.empty() && reservation != nullptr && !reservation->nodes.empty() &&
      std::ranges::all_of(reservation->nodes, [&](const std::string& name) { return hosts_.all().contains(name); })) {
    return plain_blocker(
        BlockKind::no_machine, "BadConstraints",
        fmt::format("its reservation {} has no machine in partition {}", reservation->name, facts.partition), true);
  }
  const std::vector<NodeSpec>& nodes = context_.settings().nodes;
  if (machines.empty() || std::any_of(nodes.begin(), nodes.end(),
                                      [&](const NodeSpec& node) { return !hosts_.all().contains(node.name); })) {
    return plain_blocker(BlockKind::no_machine, "ReqNodeNotAvail", "no machine that suits it has joined the pool");
  }
  const Request request =
      config::terms_in(*context_.rules, demand_of(*candidate.group, hosts_).request, facts.partition, context_.now);
  const std::optional<std::string> too_large = why_never_fits(request, machines);
  if (auto bound = too_large ? std::nullopt : bound_on_spread(*context_.rules, request, machines)) return *bound;
  const bool may_pass = !too_large && candidate.terms->match->waits_for_the_clock;
  const std::string why = too_large.value_or(other_mismatch(request)) + (may_pass ? ", as the clock now stands" : "");
  return plain_blocker(BlockKind::no_machine, "BadConstraints",
                       within_partition(facts, context_.settings().partitions.size(), why), !may_pass);
}

std::optional<Blocker> Obstacles::uneven_obstacle(const Candidate& candidate) const {
  EmptyPoolFit fit = fit_in_empty_pool(context_, options_, candidate);
  if (fit.on_open_machines) return std::nullopt;
  if (fit.on_known_machines) {
    return plain_blocker(BlockKind::no_machine, "ReqNodeNotAvail",
                         "too many of the machines that suit it are drained or away");
  }
  if (fit.ruled_out) return std::move(fit.ruled_out);
  return unsuitable_machines(candidate);
}

std::optional<Blocker> Obstacles::machine_obstacle(Candidate& candidate) const {
  if (auto unmatched = match_obstacle(*candidate.terms->match)) return unmatched;
  if (candidate.terms->spread != nullptr) return uneven_obstacle(candidate);
  const int64_t machines = candidate.terms->machines;
  std::optional<Blocker> ruled_out;
  std::vector<Allocation> open;
  std::vector<Allocation> known;
  SlotOption scratch;
  for (const Fit& fit : candidate.terms->match->fits) {
    for (const SlotOption& option : options_.on(candidate, fit, scratch)) {
      if (option.charges != nullptr && !option.charges->impossible.empty()) {
        if (candidate.charges->impossible.empty()) ruled_out = option.charges->impossible.front();
        if (candidate.charges->impossible.empty()) continue;
      }
      if (auto above = rounded_above_most_cpus(*context_.rules, candidate, option)) {
        ruled_out = std::move(above);
        continue;
      }
      if (const auto barrier = lasting_barrier(*fit.kind, candidate.terms->span, option.want, machines, context_.now)) {
        ruled_out = barrier_blocker(*barrier, candidate.terms->span, context_.now);
        continue;
      }
      for (SlotState* slot : fit.kind->members) {
        if (!slot->could_hold(option.want)) continue;
        if (machines == 1 && slot->indexed) return std::nullopt;
        known.push_back({slot});
        if (slot->indexed) open.push_back({slot});
      }
      break;
    }
  }
  if (!take_machines(candidate, open).empty()) return std::nullopt;
  if (take_machines(candidate, known).empty()) return ruled_out ? *ruled_out : unsuitable_machines(candidate);
  return plain_blocker(
      BlockKind::no_machine, "ReqNodeNotAvail",
      machines == 1
          ? "every machine that suits it is drained or away"
          : fmt::format("it needs {} machines, and too many of those that suit it are drained or away", machines));
}

Blocker plain_blocker(BlockKind kind, const std::string& reason, std::string detail, bool never) {
  return {.kind = kind, .never = never, .reason = reason, .slurm_reason = reason, .detail = std::move(detail)};
}

std::vector<Blocker> Obstacles::all_of(Candidate& candidate) const {
  std::vector<Blocker> found;
  add_partition_obstacles(candidate, found);
  add_broken_bounds(candidate, found);
  found.insert(found.end(), candidate.charges->impossible.begin(), candidate.charges->impossible.end());
  auto reserved = reservation_obstacle(candidate);
  // A reservation that has ended has no machines to speak of.
  auto unsuited = reserved && reserved->never ? std::nullopt : machine_obstacle(candidate);
  if (reserved) found.push_back(*std::move(reserved));
  if (unsuited) found.push_back(*std::move(unsuited));
  return found;
}

void Obstacles::check(Candidate& candidate) const {
  if (candidate.charges != nullptr) return;
  candidate.charges = options_.charges_on(candidate, {});
  ChargesPtr& usual = candidate.terms->usual_charges;
  if (usual != nullptr && *usual == *candidate.charges) candidate.charges = usual;
  usual = candidate.charges;
  std::vector<Blocker> obstacles = all_of(candidate);
  candidate.set_obstacle(obstacles.empty() ? nullptr : std::make_unique<Blocker>(std::move(obstacles.front())));
}

}  // namespace allot::negotiator::scheduling
