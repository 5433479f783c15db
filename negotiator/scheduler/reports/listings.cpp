#include "negotiator/scheduler/reports/listings.h"

#include "config/calendar.h"
#include "negotiator/scheduler/machines/slot_ad.h"
#include "negotiator/scheduler/reports/token_waits.h"
#include "schema/base/host_list.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {
namespace {

const ClaimPart& part_on(const Claim& claim, const SlotState& slot) {
  return *std::find_if(claim.parts.begin(), claim.parts.end(), [&](const ClaimPart& part) {
    return part.slot == slot.spec->id && part.machine == slot.host->machine.name;
  });
}

void add_slot_ads(const SlotState& slot, SlotList& list) {
  const Machine& machine = slot.host->machine;
  const AdText whole = whole_slot_ad(machine, *slot.spec);
  std::vector<const Claim*> claims;
  claims.reserve(slot.tenants.size());
  for (const Tenant& tenant : slot.tenants) claims.push_back(&tenant.running->claim);
  std::sort(claims.begin(), claims.end(), [](const Claim* a, const Claim* b) { return a->id < b->id; });

  if (slot.spec->partitionable || claims.empty()) {
    AdText& ad = list.slots.emplace_back(SlotAd{whole}).ad;
    if (!slot.host->open) ad["State"] = classad::quote("Drained");
    if (slot.spec->partitionable) {
      set_resource_attributes(ad, *slot.spec, slot.kind->tres_of(slot.free));
      ad["NumDynamicSlots"] = std::to_string(claims.size());
    }
  }
  int number = 0;
  for (const Claim* claim : claims) {
    AdText& ad = list.slots.emplace_back(SlotAd{claimed_slot_ad(whole, *slot.spec, *claim, part_on(*claim, slot))}).ad;
    if (!slot.spec->partitionable) continue;
    ad.erase("PartitionableSlot");
    ad["DynamicSlot"] = "true";
    ad["SlotType"] = classad::quote("Dynamic");
    ad["Name"] = classad::quote(fmt::format("slot{}_{}@{}", slot.spec->id, ++number, machine.name));
  }
}

// The counters whose rules stop the group, each once.
std::set<const Counter*> counters_in_the_way(SchedulerState& state, Group& group) {
  std::set<const Counter*> counters;
  for (Candidate& candidate : group.candidates) {
    state.obstacles.check(candidate);
    for (const Gate& gate : candidate.charges->gates) {
      if (gate.is_shut()) counters.insert(gate.counter);
    }
    if (candidate.cause == Cause::option_gate || candidate.cause == Cause::token_fenced ||
        candidate.cause == Cause::token_reserved)
      counters.insert(candidate.block().gate.counter);
    if (candidate.charges->impossible.empty()) continue;
    for (const config::Rule& rule : state.context.rules->rules_for(
             candidate.terms->facts, state.options.charged_on(candidate, {}), state.context.now)) {
      if (config::check(rule, {})) counters.insert(state.ledger.find(rule.counter));
    }
  }
  return counters;
}

std::string purpose_of(const ReservedAmount& reserved, WallTime now) {
  if (reserved.reservation == nullptr) {
    return fmt::format("a reserve for jobs of up to {}",
                       format_duration(std::chrono::floor<Seconds>(reserved.jobs_under)));
  }
  if (const auto ahead = reserved.reservation->floats_ahead)
    return fmt::format("a reservation, against jobs of over {}", format_duration(*ahead));
  const config::Period period = config::period_of(*reserved.reservation, now);
  return fmt::format("a reservation from {}{}", format_timestamp(period.start),
                     period.end == WallTime::max() ? "" : " until " + format_timestamp(period.end));
}

// Each is shown at its present size, with what the jobs that it is kept for hold.
void add_reserved_amounts(SchedulerState& state, std::vector<LimitUse>& rows) {
  std::unordered_map<const ReservedAmount*, int64_t> waiting;
  for (auto& [key, group] : state.groups.all()) {
    std::set<const ReservedAmount*> in_the_way;
    for (const Candidate& candidate : group.candidates) {
      if (candidate.cause == Cause::barrier || candidate.cause == Cause::token_reserved)
        in_the_way.insert(candidate.block().barrier.reserved);
    }
    for (const ReservedAmount* reserved : in_the_way) waiting[reserved] += group.count;
  }
  for (const ReservedAmount& reserved : state.reserved_amounts) {
    if (reserved.whole_machines) continue;
    rows.push_back({.limit = {.kind = BlockKind::reserved,
                              .limit = reserved.name,
                              .resource = reserved.resource,
                              .used = Amount{narrowed(reserved.insiders_hold)},
                              .maximum = Amount{reserved.size()},
                              .origin = reserved.origin},
                    .waiting = waiting[&reserved],
                    .note = purpose_of(reserved, state.context.now)});
  }
}

void add_quotas_with_surplus(SchedulerState& state, std::vector<LimitUse>& rows) {
  const Settings& settings = state.context.settings();
  const std::vector<GroupQuota>& groups = settings.group_quotas;
  if (groups.empty()) return;
  const config::SharedResource& shared = state.context.rules->shared_resources().back();
  std::vector<Amount> used(groups.size());
  std::vector<Amount> quotas(groups.size());
  for (size_t own = 0; own < groups.size(); ++own) {
    const Counter* counter = state.ledger.find(shared.shares[own].counter);
    for (const GroupQuota* group = &groups[own]; group != nullptr; group = config::parent_of(settings, *group)) {
      used[group - groups.data()] += Amount{counter == nullptr ? 0 : counter->used()};
      quotas[group - groups.data()] += shared.shares[own].weight;
    }
  }
  for (size_t at = 0; at < groups.size(); ++at) {
    if (!groups[at].accepts_surplus) continue;
    rows.push_back({.limit = {.limit = "GROUP_QUOTA",
                              .key = "group " + groups[at].name,
                              .resource = shared.resource,
                              .used = used[at],
                              .maximum = quotas[at],
                              .origin = groups[at].origin},
                    .note = "it accepts surplus, so it may use more"});
  }
}

}  // namespace

SlotList list_slots(SchedulerState& state) {
  std::vector<const Host*> hosts;
  for (const auto& entry : state.hosts.all()) hosts.push_back(&entry.second);
  std::sort(hosts.begin(), hosts.end(),
            [](const Host* a, const Host* b) { return host_name_less(a->machine.name, b->machine.name); });
  SlotList list;
  for (const Host* host : hosts) {
    for (const SlotState& slot : host->slots) add_slot_ads(slot, list);
  }
  return list;
}

Holder as_holder(const RunningClaim& running, int64_t amount) {
  const Claim& claim = running.claim;
  return {claim.job, claim.submitter, claim.facts.user, Amount{amount},
          running.ends == kForever ? std::nullopt : std::optional(running.ends)};
}

std::unordered_map<const Counter*, std::vector<Holder>> holders_of(const SchedulerState& state,
                                                                   const std::vector<const Counter*>& counters) {
  std::unordered_map<const Counter*, std::vector<Holder>> holders;
  for (const Counter* counter : counters) holders[counter];
  if (holders.empty()) return holders;
  for (const auto& [id, running] : state.claims.all()) {
    for (const Charge& charge : running.charges->items) {
      const auto found = holders.find(charge.counter);
      if (found != holders.end()) found->second.push_back(as_holder(running, charge.amount));
    }
  }
  for (auto& entry : holders) {
    std::sort(entry.second.begin(), entry.second.end(), [](const Holder& a, const Holder& b) {
      return std::tie(a.job, a.submitter) < std::tie(b.job, b.submitter);
    });
  }
  return holders;
}

LimitList list_limits(SchedulerState& state, const ListLimits& query) {
  std::unordered_map<const Counter*, int64_t> waiting;
  for (auto& [key, group] : state.groups.all()) {
    if (group.count == 0) continue;
    for (const Counter* counter : counters_in_the_way(state, group)) waiting[counter] += group.count;
  }
  auto asking = running_jobs_that_wait(state);
  for (const auto& [counter, jobs] : asking) waiting[counter] += std::ssize(jobs);
  std::vector<config::Rule> rules = state.context.rules->standing_rules(query.user, state.context.now);
  std::erase_if(rules, [](const config::Rule& rule) { return rule.stage != config::Stage::running; });
  std::set<std::string_view> standing;
  for (const config::Rule& rule : rules) standing.insert(rule.counter);
  std::vector<config::Rule> in_use;
  for (const auto& [name, counter] : state.ledger.counters()) {
    const bool is_in_use = counter.used() > 0 || waiting.contains(&counter);
    if (counter.rules.empty() || !is_in_use || standing.contains(name) || (!query.user.empty() && !counter.token))
      continue;
    in_use.push_back(counter.rules.front());
  }
  std::sort(in_use.begin(), in_use.end(),
            [](const config::Rule& a, const config::Rule& b) { return a.counter < b.counter; });
  rules.insert(rules.end(), in_use.begin(), in_use.end());
  std::stable_partition(rules.begin(), rules.end(), [](const config::Rule& rule) { return rule.token; });

  std::vector<const Counter*> counters;
  counters.reserve(rules.size());
  for (const config::Rule& rule : rules) counters.push_back(state.ledger.find(rule.counter));
  auto holders = holders_of(state, query.with_holders ? counters : std::vector<const Counter*>{});
  LimitList list;
  for (size_t i = 0; i < rules.size(); ++i) {
    config::Rule rule = state.ledger.in_force(std::move(rules[i]));
    const Counter* counter = counters[i];
    rule.wanted = Amount{};
    LimitUse& use = list.limits.emplace_back();
    use.limit = config::as_blocker(rule, Amount{counter == nullptr ? 0
                                                : rule.token       ? narrowed(counter->occupancy.held)
                                                                   : counter->used()});
    const TokenSupply* supply = rule.token ? state.ledger.supply_of(rule.limit) : nullptr;
    if (supply != nullptr && !supply->closed) use.outside = supply->outside;
    if (counter == nullptr) continue;
    use.waiting = waiting[counter];
    use.asking = asking[counter];
    const std::vector<Holder>& all = holders[counter];
    const int64_t shown = std::clamp<int64_t>(query.most_holders.value_or(INT64_MAX), 0, std::ssize(all));
    use.limit.holders.assign(all.begin(), all.begin() + shown);
    use.limit.more_holders = std::ssize(all) - shown;
  }
  add_reserved_amounts(state, list.others);
  add_quotas_with_surplus(state, list.others);
  return list;
}

std::vector<Blocker> list_token_blockers(SchedulerState& state, ClaimId claim) {
  std::vector<Blocker> blockers;
  for (auto& [blocker, counter] : token_blockers_of(state, claim)) {
    blocker.holders = holders_of(state, {counter})[counter];
    blockers.push_back(std::move(blocker));
  }
  return blockers;
}

PriorityList list_priorities(SchedulerState& state) {
  state.groups.review_ages();
  PriorityList list;
  const bool has_formula = state.context.settings().priority.type == PriorityType::multifactor;
  for (const Candidate* candidate : state.groups.in_order()) {
    GroupPriority priority = state.order.priority_of(
        *candidate, has_formula ? state.options.charged_on(*candidate, {}) : Tres{}, state.context.now);
    if (!has_formula) priority.priority = kFirstPriority - std::ssize(list.groups);
    list.groups.push_back(std::move(priority));
  }
  return list;
}

ShareList list_shares(SchedulerState& state) {
  ShareList list{.tree = state.order.share_tree(state.context.now)};
  double total = 0;
  for (const auto& [name, meter] : state.usage.parties()) {
    list.users.push_back({.user = name, .raw_shares = 1, .raw_usage = state.usage.used(*meter, state.context.now)});
    total += list.users.back().raw_usage;
  }
  std::map<const UsageMeter*, Share*> parties;
  auto party = state.usage.parties().begin();
  for (Share& share : list.users) {
    share.normal_shares = 1.0 / static_cast<double>(list.users.size());
    share.normal_usage = share.effective_usage = total > 0 ? share.raw_usage / total : 0;
    share.fair_share = 1 - share.normal_usage;
    parties[(party++)->second] = &share;
  }
  // Each association's row, and the rows of the accounts above it.
  std::map<std::pair<std::string_view, std::string_view>, std::vector<Share*>> lineages;
  std::vector<Share*> path;
  for (Share& share : list.tree) {
    path.resize(static_cast<size_t>(share.depth));
    path.push_back(&share);
    if (!share.user.empty()) lineages[{share.account, share.user}] = path;
  }
  const auto add_use = [&](const UsageLine& line, const TresSeconds& spent, const Tres& held) {
    const auto add = [&](Share* row) {
      for (const auto& [resource, seconds] : spent) row->tres_seconds[resource] += seconds;
      add_to(row->running, held);
    };
    std::ranges::for_each(lineages[{line.association->account, line.association->name}], add);
    add(parties[line.party]);
  };
  for (const auto& [facts, line] : state.usage.lines()) add_use(line, state.budgets.spent_by_association(line), {});
  for (const auto& [id, running] : state.claims.all()) {
    const Claim& claim = running.claim;
    add_use(*running.line,
            state.budgets.spent_by_association(*running.line, {claim.charged, claim.started, state.context.now}),
            claim.charged);
  }
  return list;
}

}  // namespace allot::negotiator::scheduling
