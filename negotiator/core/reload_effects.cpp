#include "negotiator/core/reload_effects.h"

#include <algorithm>

#include "config/settings.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/tres_text.h"

namespace allot::negotiator {
namespace {

constexpr size_t kLinesOfAKind = 50;

struct Trial {
  std::map<GroupKey, int64_t> started;
  std::map<GroupKey, Blocker> reasons;
  std::vector<StopClaim> victims;
  std::map<std::string, Blocker> limits;  // as the running jobs alone use them
};

std::string limit_label(const Blocker& limit) {
  std::string label = limit.limit;
  if (limit.kind != BlockKind::token && limit.resource != "jobs") label += fmt::format(" ({})", limit.resource);
  return limit.key.empty() ? label : fmt::format("{} of {}", label, limit.key);
}

// A machine's agent would take its new CPUs and memory from its NodeName= line.
Machine reshaped(Machine machine, const Settings& settings) {
  const NodeSpec* spec = config::find_node(settings, machine.name);
  if (spec == nullptr || machine.slots.size() != 1) return machine;
  machine.features = spec->features;
  machine.slots.front().capacity["cpu"] = Amount::whole(spec->cpus);
  if (spec->memory_mib) machine.slots.front().capacity["mem"] = Amount::whole(*spec->memory_mib);
  return machine;
}

Trial try_policy(const PoolState& pool, const Policy& policy) {
  const WallTime now = pool.now.wall;
  std::vector<Machine> machines;
  for (Machine& machine : pool.fleet.machines()) machines.push_back(reshaped(std::move(machine), policy.settings));
  Scheduler scheduler(std::make_shared<config::Rulebook>(policy, machines, pool.probes.issued()),
                      ClaimId{pool.first_id + (1ULL << 32)}, now);
  for (const Machine& machine : machines) scheduler.set_machine(machine, pool.fleet.is_open(machine.name));
  for (const UsageTotal& total : pool.scheduler.usage_totals()) scheduler.restore_usage(total);
  for (const auto& [token, supply] : pool.probes.supplies()) scheduler.set_supply(token, supply);
  for (const Claim& claim : pool.claims.running()) scheduler.hold(claim, now);

  Trial trial;
  for (const LimitUse& use : scheduler.limits({}, now).limits) trial.limits[limit_label(use.limit)] = use.limit;
  pool.scheduler.for_each_demand(
      [&](const GroupKey& key, const Demand& demand) { scheduler.set_demand(key.submitter, demand); });
  for (bool more = true; more;) {
    Decisions decisions = scheduler.cycle(now);
    for (const Grant& grant : decisions.grants) ++trial.started[grant.group];
    for (ChangedReason& reason : decisions.reasons) trial.reasons[reason.group] = std::move(reason.blocker);
    trial.victims.insert(trial.victims.end(), decisions.victims.begin(), decisions.victims.end());
    more = decisions.unfinished;
  }
  return trial;
}

void add_lines(ReloadEffects& effects, std::vector<std::string> lines) {
  if (lines.size() > kLinesOfAKind) {
    const size_t more = lines.size() - kLinesOfAKind;
    lines.resize(kLinesOfAKind);
    lines.push_back(fmt::format("... and {} more of that kind", more));
  }
  effects.lines.insert(effects.lines.end(), lines.begin(), lines.end());
}

std::vector<std::string> limit_changes(const Trial& before, const Trial& after) {
  const auto maximum = [](const Trial& trial, const std::string& label) -> std::string {
    const auto found = trial.limits.find(label);
    return found == trial.limits.end() || !found->second.maximum ? "no limit" : to_string(*found->second.maximum);
  };
  std::map<std::string, Blocker> all = after.limits;
  all.insert(before.limits.begin(), before.limits.end());
  std::vector<std::string> lines;
  for (const auto& [label, limit] : all) {
    if (maximum(before, label) == maximum(after, label)) continue;
    const bool over = after.limits.contains(label) && limit.maximum && limit.used > *limit.maximum;
    lines.push_back(fmt::format("limit {}: {} -> {}, with {} in use{}", label, maximum(before, label),
                                maximum(after, label), to_string(limit.used),
                                over ? "; running jobs go on, and none starts until it is under" : ""));
  }
  return lines;
}

std::vector<std::string> machine_changes(const Settings& before, const Settings& after) {
  std::vector<std::string> lines;
  for (const NodeSpec& spec : after.nodes) {
    const NodeSpec* old = config::find_node(before, spec.name);
    const std::string capacity = format_tres(config::capacity_of(spec));
    if (old == nullptr) {
      lines.push_back(fmt::format("machine {}: added with {}, once its agent runs", spec.name, capacity));
    } else if (const std::string was = format_tres(config::capacity_of(*old)); was != capacity) {
      lines.push_back(fmt::format("machine {}: {} -> {}", spec.name, was, capacity));
    }
  }
  for (const NodeSpec& spec : before.nodes) {
    if (config::find_node(after, spec.name) == nullptr)
      lines.push_back(fmt::format("machine {}: no longer named", spec.name));
  }
  return lines;
}

std::vector<std::string> job_changes(const PoolState& pool, Trial& before, Trial& after) {
  std::vector<std::string> lines;
  pool.scheduler.for_each_demand([&](const GroupKey& key, const Demand& demand) {
    const auto jobs = [&](int64_t count) {
      return fmt::format("{} waiting job{} of {} in cluster {}", count, count == 1 ? "" : "s",
                         demand.request.facts.user, demand.cluster);
    };
    const int64_t starting = after.started[key];
    if (starting > before.started[key]) lines.push_back(jobs(starting - before.started[key]) + " would start");
    if (starting >= demand.count || !after.reasons.contains(key)) return;
    const Blocker& was = before.reasons[key];
    const Blocker& reason = after.reasons.at(key);
    if (limit_label(was) == limit_label(reason) && was.kind == reason.kind && was.never == reason.never) return;
    lines.push_back(fmt::format("{} {}: {}", jobs(demand.count - starting),
                                reason.never ? "could never run" : "would wait", describe(reason)));
  });
  for (const StopClaim& victim : after.victims) {
    const bool anyway = std::any_of(before.victims.begin(), before.victims.end(),
                                    [&](const StopClaim& stop) { return stop.claim == victim.claim; });
    const Claim* claim = pool.scheduler.find_claim(victim.claim);
    if (anyway || claim == nullptr) continue;
    lines.push_back(fmt::format("job {} of {} would be preempted", to_string(claim->job), claim->facts.user));
  }
  return lines;
}

}  // namespace

ReloadEffects reload_effects(const PoolState& pool, const Policy& proposed) {
  Trial before = try_policy(pool, pool.policy());
  Trial after = try_policy(pool, proposed);
  ReloadEffects effects;
  add_lines(effects, limit_changes(before, after));
  add_lines(effects, machine_changes(pool.policy().settings, proposed.settings));
  std::vector<std::string> jobs = job_changes(pool, before, after);
  if (jobs.empty()) jobs.emplace_back("no job would start, stop or wait for another reason");
  add_lines(effects, std::move(jobs));
  return effects;
}

}  // namespace allot::negotiator
