#include "negotiator/scheduler/reports.h"

#include "negotiator/scheduler/budgets.h"
#include "negotiator/scheduler/demand.h"
#include "negotiator/scheduler/obstacles.h"
#include "negotiator/scheduler/slot_ad.h"
#include "negotiator/scheduler/ways.h"
#include "schema/base/host_list.h"
#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {
namespace {

// Slurm counts down from here under priority/basic.
constexpr int64_t kFirstPriority = 4'294'901'759;
constexpr size_t kMostListedHolders = 100;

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
    AdText& ad = list.slots.emplace_back(SlotAd{whole}).ad;
    const ClaimPart& part = part_on(*claim, slot);
    set_claim_attributes(ad, *claim, part);
    if (!slot.spec->partitionable) continue;
    set_resource_attributes(ad, *slot.spec, part.resources);
    ad.erase("PartitionableSlot");
    ad["DynamicSlot"] = "true";
    ad["SlotType"] = classad::quote("Dynamic");
    ad["Name"] = classad::quote(fmt::format("slot{}_{}@{}", slot.spec->id, ++number, machine.name));
  }
}

// The counters whose rules stop the group, each once.
std::set<const Counter*> counters_in_the_way(Pool& pool, Group& group) {
  std::set<const Counter*> counters;
  for (Bid& bid : group.bids) {
    screen(pool, bid);
    for (const Gate& gate : bid.tariff->gates) {
      if (gate.is_shut()) counters.insert(gate.counter);
    }
    if (bid.cause == Cause::way_gate || bid.cause == Cause::token_fenced) counters.insert(bid.block().gate.counter);
    if (bid.tariff->impossible.empty()) continue;
    for (const config::Rule& rule : pool.rules->rules_for(bid.lane->facts, charged_on(pool, bid, {}), pool.now)) {
      if (config::check(rule, {})) counters.insert(pool.ledger.find(rule.counter));
    }
  }
  return counters;
}

}  // namespace

SlotList list_slots(Pool& pool) {
  std::vector<const Host*> hosts;
  for (const auto& entry : pool.hosts.all()) hosts.push_back(&entry.second);
  std::sort(hosts.begin(), hosts.end(),
            [](const Host* a, const Host* b) { return host_name_less(a->machine.name, b->machine.name); });
  SlotList list;
  for (const Host* host : hosts) {
    for (const SlotState& slot : host->slots) add_slot_ads(slot, list);
  }
  return list;
}

Holder as_holder(const Running& running, int64_t amount) {
  const Claim& claim = running.claim;
  return {claim.job, claim.submitter, claim.facts.user, Amount{amount},
          running.ends == kForever ? std::nullopt : std::optional(running.ends)};
}

std::unordered_map<const Counter*, std::vector<Holder>> holders_of(const Pool& pool,
                                                                   const std::vector<const Counter*>& counters) {
  std::unordered_map<const Counter*, std::vector<Holder>> holders;
  for (const Counter* counter : counters) holders[counter];
  if (holders.empty()) return holders;
  for (const auto& [id, running] : pool.claims) {
    for (const Charge& charge : running.tariff->charges) {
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

LimitList list_limits(Pool& pool, const ListLimits& query) {
  std::unordered_map<const Counter*, int64_t> waiting;
  for (auto& [key, group] : pool.groups) {
    if (group.count == 0) continue;
    for (const Counter* counter : counters_in_the_way(pool, group)) waiting[counter] += group.count;
  }
  std::vector<config::Rule> rules = pool.rules->standing_rules(query.user, pool.now);
  std::erase_if(rules, [](const config::Rule& rule) { return rule.stage != config::Stage::running; });
  std::set<std::string_view> standing;
  for (const config::Rule& rule : rules) standing.insert(rule.counter);
  std::vector<config::Rule> in_use;
  for (const auto& [name, counter] : pool.ledger.counters()) {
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
  for (const config::Rule& rule : rules) counters.push_back(pool.ledger.find(rule.counter));
  auto holders = holders_of(pool, query.with_holders ? counters : std::vector<const Counter*>{});
  LimitList list;
  for (size_t i = 0; i < rules.size(); ++i) {
    config::Rule& rule = rules[i];
    const Counter* counter = counters[i];
    rule.wanted = Amount{};
    LimitUse& use = list.limits.emplace_back();
    use.limit = config::as_blocker(rule, Amount{counter == nullptr ? 0
                                                : rule.token       ? narrowed(counter->stock.held)
                                                                   : counter->used()});
    if (rule.token) use.outside = pool.ledger.outside_use(rule.limit);
    if (counter == nullptr) continue;
    use.waiting = waiting[counter];
    use.limit.holders = holders[counter];
    use.limit.holders.resize(std::min(use.limit.holders.size(), kMostListedHolders));
  }
  return list;
}

std::vector<Bid*> bids_in_order(Pool& pool) {
  pool.order.settle(pool.now);
  pool.order.touch_all_stale(pool.now);
  pool.order.settle(pool.now);
  std::vector<std::pair<Rank, Bid*>> ranked;
  for (auto& [key, group] : pool.groups) {
    if (group.count == 0) continue;
    Bid& best = *std::min_element(group.bids.begin(), group.bids.end(),
                                  [](const Bid& a, const Bid& b) { return a.rank() < b.rank(); });
    ranked.emplace_back(best.rank(), &best);
  }
  std::sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<Bid*> bids;
  bids.reserve(ranked.size());
  for (const auto& entry : ranked) bids.push_back(entry.second);
  return bids;
}

PriorityList list_priorities(Pool& pool) {
  review_ages(pool);
  PriorityList list;
  const bool has_formula = pool.settings().priority.type == PriorityType::multifactor;
  for (const Bid* bid : bids_in_order(pool)) {
    GroupPriority priority = pool.order.priority_of(*bid, has_formula ? charged_on(pool, *bid, {}) : Tres{}, pool.now);
    if (!has_formula) priority.priority = kFirstPriority - std::ssize(list.groups);
    list.groups.push_back(std::move(priority));
  }
  return list;
}

ShareList list_shares(Pool& pool) {
  ShareList list{.tree = pool.order.share_tree(pool.now)};
  double total = 0;
  for (const auto& [name, meter] : pool.usage.parties()) {
    list.users.push_back({.user = name, .raw_shares = 1, .raw_usage = pool.usage.used(*meter, pool.now)});
    total += list.users.back().raw_usage;
  }
  std::map<const Meter*, Share*> parties;
  auto party = pool.usage.parties().begin();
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
  const auto rows_of = [&](const UsageLine& line) {
    std::vector<Share*> rows = lineages[{line.association->account, line.association->name}];
    rows.push_back(parties[line.party]);
    return rows;
  };
  const auto add_spent = [&](const UsageLine& line, const TresSeconds& spent) {
    for (Share* row : rows_of(line)) {
      for (const auto& [resource, seconds] : spent) row->tres_seconds[resource] += seconds;
    }
  };
  for (const auto& [facts, line] : pool.usage.lines()) add_spent(line, spent_by_association(pool, line));
  for (const auto& [id, running] : pool.claims) {
    for (Share* row : rows_of(*running.line)) add_to(row->running, running.claim.charged);
    add_spent(*running.line, spent_by_association(pool, running));
  }
  return list;
}

}  // namespace allot::negotiator::scheduling
