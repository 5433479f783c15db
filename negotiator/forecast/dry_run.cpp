#include "negotiator/forecast/dry_run.h"

#include <algorithm>

#include "config/settings.h"
#include "negotiator/forecast/policy_differences.h"
#include "negotiator/forecast/projection.h"
#include "schema/base/units.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"

namespace allot::negotiator::forecast {
namespace {

constexpr size_t kMostJobLines = 50;

using Lines = std::vector<std::string>;
using LimitsInUse = std::map<std::string, Blocker>;

std::string limit_label(const Blocker& limit) {
  std::string label = limit.limit;
  if (limit.kind != BlockKind::token && limit.resource != "jobs") label += fmt::format(" ({})", limit.resource);
  return limit.key.empty() ? label : fmt::format("{} of {}", label, limit.key);
}

// A machine's agent would take its new resources and features from its NodeName= line.
Machine reshaped(Machine machine, const Settings& before, const Settings& after) {
  const NodeSpec* spec = config::find_node(after, machine.name);
  const NodeSpec* old = config::find_node(before, machine.name);
  if (spec == nullptr || machine.slots.size() != 1) return machine;
  if (old == nullptr || old->features != spec->features) machine.features = spec->features;
  const Tres was = old == nullptr ? Tres{} : config::capacity_of(*old);
  Tres is = config::capacity_of(*spec);
  for (const auto& entry : was) is.try_emplace(entry.first);
  Slot& slot = machine.slots.front();
  for (const auto& [resource, amount] : is) {
    if (resource == "node" || amount == amount_of(was, resource)) continue;
    slot.capacity[resource] = amount;
    if (amount == Amount{}) slot.capacity.erase(resource);
  }
  return machine;
}

// As the running jobs alone use them.
LimitsInUse limits_of(const Projection& unsettled, WallTime now) {
  LimitsInUse limits;
  for (const LimitUse& use : unsettled.scheduler().limits({}, now).limits) limits[limit_label(use.limit)] = use.limit;
  return limits;
}

void add_limit_changes(const LimitsInUse& before, const LimitsInUse& after, Lines& lines) {
  const auto maximum = [](const LimitsInUse& limits, const std::string& label) -> std::string {
    const auto found = limits.find(label);
    return found == limits.end() || !found->second.maximum ? "no limit" : to_string(*found->second.maximum);
  };
  LimitsInUse all = after;
  all.insert(before.begin(), before.end());
  for (const auto& [label, limit] : all) {
    if (maximum(before, label) == maximum(after, label)) continue;
    const bool over = after.contains(label) && limit.maximum && limit.used > *limit.maximum;
    lines.push_back(fmt::format("limit {}: {} -> {}, with {} in use{}", label, maximum(before, label),
                                maximum(after, label), to_string(limit.used),
                                over ? "; running jobs go on, and none starts until it is under" : ""));
  }
}

// Its command, and its name at its licence server.
std::string probe_of(const TokenSettings& settings, const std::string& token) {
  std::string probe = settings.probes.contains(token) ? settings.probes.at(token) : "";
  for (const LicenceServer& server : settings.servers) {
    if (server.features.contains(token)) probe += "\n" + server.features.at(token);
  }
  return probe;
}

// A dry run runs no command, so a new or changed probe is taken to find nothing.
void assume_probes(const Backlog& backlog, const TokenSettings& after, Premise& premise, Lines& lines) {
  const TokenSettings& before = backlog.told.rules->policy().settings.tokens;
  for (const auto& [token, command] : after.probes) {
    const auto supply = backlog.told.supplies.find(token);
    if (probe_of(before, token) != probe_of(after, token)) {
      premise.supplies[token] = {};
      lines.push_back(
          fmt::format("limit {} depends on a probe that has not run, `{}`: what follows takes no seat to be in use "
                      "outside the pool",
                      token, command));
    } else if (supply != backlog.told.supplies.end() && supply->second.closed) {
      lines.push_back(fmt::format("limit {} depends on a probe, and what follows takes it to stay closed: {}", token,
                                  supply->second.trouble));
    }
  }
}

std::string jobs_in_words(const Batch& batch, int64_t count) {
  return fmt::format("{} waiting job{} of {} in cluster {}", count, count == 1 ? "" : "s",
                     batch.demand.request.facts.user, batch.demand.cluster);
}

bool is_same_reason(const Blocker* was, const Blocker& reason) {
  return was != nullptr && limit_label(*was) == limit_label(reason) && was->kind == reason.kind &&
         was->never == reason.never;
}

void add_changes_at_once(const Backlog& backlog, const Projection& before, const Projection& after, Lines& lines) {
  for (size_t place = 0; place < after.size(); ++place) {
    const Batch& batch = after.batch(place);
    if (const int64_t more = after.started(place) - before.started(place); more > 0)
      lines.push_back(jobs_in_words(batch, more) + " would start");
    const int64_t left = batch.demand.count + batch.offered - after.started(place);
    const Blocker* reason = after.reason(place);
    if (left <= 0 || reason == nullptr || is_same_reason(before.reason(place), *reason)) continue;
    lines.push_back(fmt::format("{} {}: {}", jobs_in_words(batch, left),
                                reason->never ? "could never run" : "would wait", describe(*reason)));
  }
  std::set<ClaimId> victims(after.victims().begin(), after.victims().end());
  for (const ClaimId anyway : before.victims()) victims.erase(anyway);
  for (const auto& [claim, stopping] : backlog.told.claims) {
    if (victims.contains(claim.id))
      lines.push_back(fmt::format("job {} of {} would be preempted", to_string(claim.job), claim.facts.user));
  }
}

// This is where a cap that comes into force later shows.
void add_later_changes(WallTime now, const Projection& before, const Projection& after, Lines& lines) {
  for (size_t place = 0; place < after.size(); ++place) {
    const Batch& batch = after.batch(place);
    const BatchJob last{place, batch.demand.count + batch.offered - 1};
    const std::optional<WallTime> was = before.start_of(last);
    const std::optional<WallTime> is = after.start_of(last);
    if (batch.demand.count == 0 || is == was || is == now) continue;
    if ((!is && after.is_cut_short()) || (!was && before.is_cut_short())) continue;
    const std::string job =
        fmt::format("the last waiting job of {} in cluster {}", batch.demand.request.facts.user, batch.demand.cluster);
    lines.push_back(!is ? fmt::format("{} would have no estimated start, as {}", job, after.why_unstarted(place))
                        : fmt::format("{} would start by {}, in place of {}", job, format_timestamp(*is),
                                      was ? format_timestamp(*was) : "at no known time"));
  }
}

}  // namespace

Lines effects_of(const Backlog& backlog, const Policy& proposed, const WorkClock& clock) {
  const WallTime now = backlog.told.now;
  const Policy& present = backlog.told.rules->policy();
  Lines lines = policy_differences(present, proposed);
  Premise premise{
      .reshape = [&](Machine machine) { return reshaped(std::move(machine), present.settings, proposed.settings); }};
  std::vector<Machine> machines;
  for (const ToldState::Host& host : backlog.told.hosts) machines.push_back(premise.reshape(host.machine));
  premise.rules = std::make_shared<config::Rulebook>(proposed, machines, backlog.issued);
  assume_probes(backlog, proposed.settings.tokens, premise, lines);

  Projection before(backlog, {});
  Projection after(backlog, std::move(premise));
  add_limit_changes(limits_of(before, now), limits_of(after, now), lines);
  Lines jobs;
  before.settle();
  after.settle();
  add_changes_at_once(backlog, before, after, jobs);
  before.run(clock);
  after.run(clock);
  add_later_changes(now, before, after, jobs);

  if (jobs.empty()) jobs.emplace_back("no job would start, stop or wait for another reason");
  if (const size_t all = jobs.size(); all > kMostJobLines) {
    jobs.resize(kMostJobLines);
    jobs.push_back(fmt::format("... and {} more lines about jobs", all - kMostJobLines));
  }
  if (before.is_cut_short() || after.is_cut_short())
    jobs.emplace_back("the queue is too long for every later start to be compared");
  lines.insert(lines.end(), jobs.begin(), jobs.end());
  lines.insert(lines.end(), backlog.notes.begin(), backlog.notes.end());
  return lines;
}

}  // namespace allot::negotiator::forecast
