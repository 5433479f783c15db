#include "negotiator/scheduler/cycle/reasons.h"

#include "schema/jobs/job_attributes.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/features.h"
#include "schema/resources/slot_match.h"
#include "schema/resources/spread.h"

namespace allot::negotiator::scheduling {
namespace {

// All of a blocker but the figures that change while a job waits.
size_t digest_of(const Blocker& blocker) {
  size_t digest = static_cast<size_t>(blocker.kind) * 2 + (blocker.never ? 1 : 0);
  const bool is_limit = blocker.kind == BlockKind::rule || blocker.kind == BlockKind::token;
  const auto mix = [&](size_t part) { digest = (digest ^ part) * 0x9E3779B97F4A7C15ULL + (digest >> 29); };
  for (const std::string* text : {&blocker.limit, &blocker.key, &blocker.resource, &blocker.reason})
    mix(std::hash<std::string>{}(*text));
  mix(is_limit ? static_cast<size_t>(blocker.maximum.value_or(Amount{}).ticks) + (blocker.detail.empty() ? 0 : 1)
               : std::hash<std::string>{}(blocker.detail));
  mix(static_cast<size_t>(blocker.wanted.ticks));
  return digest | 1;
}

Blocker earmarked_token(const Gate& gate) {
  Blocker blocker = gate.blocker();
  blocker.kind = BlockKind::priority;
  blocker.detail = fmt::format("what is free of limit {} is kept for a job ahead of it", blocker.limit);
  return blocker;
}

Blocker on_too_many_machines(const Gate& gate) {
  Blocker blocker = gate.blocker();
  blocker.never = false;
  blocker.detail = fmt::format("what is free now would spread it over more machines than the maximum of {}",
                               to_string(Amount{gate.maximum}));
  return blocker;
}

// The job's own if that has ExclusiveUser, or else the first that does and has a machine which suits the job.
const PartitionSpec* exclusive_partition(const SchedulerState& state, const Candidate& candidate) {
  if (candidate.terms->wants_user_alone) return state.context.rules->partition(candidate.terms->facts.partition);
  for (const PartitionSpec& partition : state.context.settings().partitions) {
    const auto is_its = [&](const Fit& fit) { return in_partition(*fit.kind, partition.name); };
    if (partition.exclusive_user && std::ranges::any_of(candidate.terms->match->fits, is_its)) return &partition;
  }
  return nullptr;
}

Blocker partition_limit(const PartitionSpec* partition, const char* field, std::string detail) {
  Blocker blocker = plain_blocker(BlockKind::resources, "Resources", std::move(detail));
  blocker.limit = field;
  if (partition != nullptr) blocker.origin = partition->origin;
  return blocker;
}

std::string amounts_in_words(const SchedulerState& state, const Candidate& candidate, const Wants& wants) {
  std::vector<std::string> parts;
  for (const bool basic : {true, false}) {
    for (const Want& want : wants) {
      const std::string& resource = state.hosts.resource_name(want.id);
      const auto is_its_type = [&](const Want& other) {
        return other.amount == want.amount && state.hosts.resource_name(other.id).starts_with(resource + ":");
      };
      if ((want.id <= ResourceId::memory) != basic || std::any_of(wants.begin(), wants.end(), is_its_type)) continue;
      const bool every_cpu = want.id == ResourceId::cpu && candidate.terms->exclusive;
      parts.push_back(every_cpu ? "every CPU" : describe_amount(resource, Amount{want.amount}));
      if (resource.starts_with(kShardResource)) parts.back() += " of one GPU";
      if (resource.starts_with("gres/gpu") && want.amount < Amount::kScale) parts.back() += " on one device";
      if (resource.starts_with("gres/gpu") && candidate.group->shape->request.ad.contains(attr::kRequireGpus))
        parts.back() += " that its RequireGPUs allows";
    }
    if (basic && candidate.group->shape->request.all_memory) parts.emplace_back("all of its memory");
  }
  if (parts.size() < 2) return parts.empty() ? "room" : parts.front();
  const std::string last = std::move(parts.back());
  parts.pop_back();
  return join(parts, ", ") + " and " + last;
}

std::string lack_of_uneven_job(const SchedulerState& state, const Candidate& candidate) {
  const SpreadTerms& terms = *candidate.terms->spread;
  const Spread& spread = terms.asked();
  const int64_t fewest = candidate.terms->machines;
  std::string which = "suitable machines";
  if (spread.contiguous) which += " in a row";
  if (!feature_choices(candidate.group->shape->request.features).empty()) which += " with a feature in common";
  if (spread.units == 0 && fewest == 1)
    return fmt::format("no suitable machine has {} free for it", size_in_words(state, candidate));
  if (spread.units == 0)
    return fmt::format("fewer than {} {} have {} free for it", fewest, which, size_in_words(state, candidate));
  const std::string count = fewest == terms.most_machines ? fmt::format("no {}", fewest)
                            : fewest > 1 || terms.most_machines < spread.units
                                ? fmt::format("no {} to {}", fewest, terms.most_machines)
                                : "no";
  return fmt::format("{} {} have room between them for its {}, which need {} in all", count, which,
                     units_in_words(spread, spread.units), amounts_in_words(state, candidate, terms.in_all));
}

Blocker standing_reason(const SchedulerState& state, const Group& group) {
  if (group.promised > 0) {
    return plain_blocker(BlockKind::resources, "Resources",
                         "it starts when the jobs that are being stopped for it have gone");
  }
  // A partition that it can never run in is the reason only if there is no other.
  const auto remoteness = [](const Candidate& candidate) {
    return candidate.cause != Cause::obstacle ? 0 : candidate.obstacle()->never ? 2 : 1;
  };
  const Candidate& candidate =
      *std::min_element(group.candidates.begin(), group.candidates.end(),
                        [&](const Candidate& a, const Candidate& b) { return remoteness(a) < remoteness(b); });
  if (candidate.cause == Cause::machines && candidate.home->head != nullptr && candidate.home->head->group != &group) {
    return plain_blocker(BlockKind::priority, "Priority", "jobs ahead of it are waiting for the same machines");
  }
  return blocker_for(state, candidate, candidate.block());
}

}  // namespace

std::string size_in_words(const SchedulerState& state, const Candidate& candidate) {
  return amounts_in_words(state, candidate, candidate.wants());
}

bool needs_emptier_machines(const Candidate& candidate, const Block& block) {
  return block.cause == Cause::option_gate && candidate.terms->spread != nullptr && block.gate.counter->by_machine &&
         block.gate.wanted > block.gate.maximum;
}

Blocker blocker_for(const SchedulerState& state, const Candidate& candidate, const Block& block) {
  const int64_t machines = candidate.terms->machines;
  switch (block.cause) {
    case Cause::obstacle:
      return *candidate.obstacle();
    case Cause::gate:
      return block.gate.blocker();
    case Cause::option_gate:
      if (block.barrier.reserved != nullptr)
        return barrier_blocker(block.barrier, candidate.terms->span, state.context.now);
      if (needs_emptier_machines(candidate, block)) return on_too_many_machines(block.gate);
      return block.gate.is_shut() ? block.gate.blocker() : earmarked_token(block.gate);
    case Cause::option_rule: {
      Blocker blocker = block.refused->impossible.front();
      blocker.never = false;
      return blocker;
    }
    case Cause::token_reserved:
    case Cause::barrier:
      return barrier_blocker(block.barrier, candidate.terms->span, state.context.now);
    case Cause::token_fenced:
      return earmarked_token(block.gate);
    case Cause::partition_cpus:
      return partition_limit(
          state.context.rules->partition(candidate.terms->facts.partition), "MaxCPUsPerNode",
          fmt::format("the jobs of partition {} may hold {} CPUs of a machine (MaxCPUsPerNode), which keeps it off "
                      "machines that have room",
                      candidate.terms->facts.partition, to_string(Amount{candidate.terms->most_cpus.value_or(0)})));
    case Cause::other_users:
      return partition_limit(exclusive_partition(state, candidate), "ExclusiveUser",
                             "ExclusiveUser keeps it off machines that have room, since they run another user's jobs");
    case Cause::fenced:
      return plain_blocker(BlockKind::priority, "Priority",
                           "the room that it would fit in is kept for a job ahead of it");
    default:
      if (candidate.terms->spread != nullptr)
        return plain_blocker(BlockKind::resources, "Resources", lack_of_uneven_job(state, candidate));
      return plain_blocker(BlockKind::resources, "Resources",
                           machines == 1
                               ? fmt::format("no suitable machine has {} free for it", size_in_words(state, candidate))
                               : fmt::format("fewer than {} suitable machines have {} free for it", machines,
                                             size_in_words(state, candidate)));
  }
}

void report_reasons(SchedulerState& state, std::vector<Group*>& groups, std::vector<ChangedReason>& changed) {
  state.wait_lists.add_changed_heads(groups);
  for (Group* group : groups) {
    const auto is_unsettled = [&](const Candidate& candidate) {
      return state.wait_lists.is_ready(candidate) || candidate.cause == Cause::untried;
    };
    group->reason_due = std::any_of(group->candidates.begin(), group->candidates.end(), is_unsettled);
    if (group->count == 0 || group->reason_due) continue;
    Blocker blocker = standing_reason(state, *group);
    const size_t digest = digest_of(blocker);
    if (std::exchange(group->reported, digest) != digest) changed.push_back({group->key(), std::move(blocker)});
  }
}

}  // namespace allot::negotiator::scheduling
