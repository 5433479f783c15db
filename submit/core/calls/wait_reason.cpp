#include "submit/core/calls/wait_reason.h"

#include <algorithm>

#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/limit_list.h"

namespace allot::submit {
namespace {

Blocker queue_blocker(std::string limit, std::string reason, std::string slurm_reason, std::string detail) {
  return {.kind = BlockKind::queue,
          .limit = std::move(limit),
          .reason = std::move(reason),
          .slurm_reason = std::move(slurm_reason),
          .detail = std::move(detail)};
}

Blocker dependency_blocker(const Dependencies& dependencies) {
  constexpr size_t kMostNamed = 8;
  const DependencyVerdict verdict = verdict_of(dependencies);
  const DependencyState state = verdict.state;
  std::vector<std::string> terms;
  for (const DependencyTerm& term : dependencies.terms) {
    if (term.state == state && terms.size() <= kMostNamed)
      terms.push_back(terms.size() < kMostNamed ? to_string(term) : "...");
  }
  if (state == DependencyState::failed) {
    Blocker blocker = queue_blocker("Dependency", "DependencyNeverSatisfied", "DependencyNeverSatisfied",
                                    fmt::format("its dependency {} can never be met", join(terms, ", ")));
    blocker.never = true;
    return blocker;
  }
  return queue_blocker("Dependency", "Dependency", "Dependency",
                       state == DependencyState::met
                           ? "its dependency's delay lasts until " + format_timestamp(verdict.from)
                           : "it waits for its dependency " + join(terms, dependencies.any ? " or " : ", "));
}

Blocker deferral_blocker(const Ad& job, WallTime until) {
  if (date_of(job, attr::kDeniedUntil) != until || number_of(job, attr::kNumDenials) == 0)
    return queue_blocker("DeferralTime", "BeginTime", "BeginTime",
                         "it may not start before " + format_timestamp(until));
  const int64_t denials = number_of(job, attr::kNumDenials);
  return queue_blocker(
      std::string(attr::kDeniedUntil), "CheckoutDenied", "CheckoutDenied",
      fmt::format("{}{}, so it pauses until {}", text_of(job, attr::kEndReason),
                  denials > 1 ? fmt::format(" {} times in a row", denials) : "", format_timestamp(until)));
}

Blocker cap_blocker(const Block& block, int64_t max_running) {
  const int64_t running = block.cluster->running_under_cap();
  Blocker blocker = queue_blocker("MaxRunning", "JobArrayTaskLimit", "JobArrayTaskLimit",
                                  fmt::format("its submission may run {} at once, and {} {} running", max_running,
                                              running, running == 1 ? "is" : "are"));
  blocker.key = fmt::format("cluster {}", block.cluster->number);
  blocker.resource = "jobs";
  blocker.wanted = Amount::whole(1);
  blocker.used = Amount::whole(running);
  blocker.maximum = Amount::whole(std::min(max_running, kProcLimit));
  return blocker;
}

void add_daemon_blocker(const Context& context, std::vector<Blocker>& blockers) {
  if (!context.disk_problem && context.connected) return;
  const std::string reason = context.disk_problem ? "QueueUnwritable" : "NegotiatorAway";
  blockers.push_back({.kind = BlockKind::pool,
                      .reason = reason,
                      .slurm_reason = reason,
                      .detail = context.disk_problem.value_or("the submit daemon cannot reach the negotiator")});
}

}  // namespace

std::vector<Blocker> own_blockers(Context& context, const Block& block) {
  std::vector<Blocker> blockers;
  if (block.status != JobStatus::idle && block.status != JobStatus::held) return blockers;
  if (block.status == JobStatus::held) {
    const Jobs jobs = context.queue.view(block);
    blockers.push_back(queue_blocker("Hold", "Held",
                                     flag_of(jobs.ad, attr::kHeldByAdmin) ? "JobHeldAdmin" : "JobHeldUser",
                                     "it is held: " + text_of(jobs.ad, attr::kHoldReason)));
  }
  if (block.attempt() != nullptr) {
    blockers.push_back(queue_blocker("", "Cleaning", "Cleaning", "its last attempt has not ended yet"));
  }
  if (const Dependencies* dependencies = block.dependencies()) {
    if (block.wait == Wait::dependency_delay || verdict_of(*dependencies).state != DependencyState::met)
      blockers.push_back(dependency_blocker(*dependencies));
  }
  if (block.wait != Wait::dependency_delay && block.not_before > context.now.wall) {
    blockers.push_back(deferral_blocker(context.queue.view(block).ad, block.not_before));
  }
  if (block.group == nullptr) return blockers;
  if (block.group->startable(block.cluster->running_under_cap()) == 0)
    blockers.push_back(cap_blocker(block, block.group->max_running));
  add_daemon_blocker(context, blockers);
  return blockers;
}

std::vector<Blocker> all_own_blockers(Context& context, const Block& block, const Ad& job) {
  std::vector<Blocker> blockers = own_blockers(context, block);
  if (block.group != nullptr) return blockers;
  const auto add = [&](Blocker blocker) {
    if (std::ranges::count(blockers, blocker.limit, &Blocker::limit) == 0) blockers.push_back(std::move(blocker));
  };
  const WallTime now = context.now.wall;
  if (block.dependencies() != nullptr && verdict_of(*block.dependencies()).from > now)
    add(dependency_blocker(*block.dependencies()));
  for (const std::string_view name : {attr::kDeferralTime, attr::kDeniedUntil}) {
    if (const WallTime until = date_of(job, name).value_or(now); until > now) add(deferral_blocker(job, until));
  }
  if (const int64_t most = number_of(job, attr::kMaxRunning); most > 0 && block.cluster->running_under_cap() >= most)
    add(cap_blocker(block, most));
  add_daemon_blocker(context, blockers);
  return blockers;
}

AdText reason_attributes(const Blocker& blocker) {
  return {{std::string(attr::kLastRejMatchReason), classad::quote(rejection_reason(blocker))},
          {std::string(attr::kPendingReason), classad::quote(blocker.reason)},
          {std::string(attr::kSlurmReason), classad::quote(blocker.slurm_reason)}};
}

std::string awaited_tokens(Context& context, ClaimId claim) {
  Tres wanted;
  for (const TokenWant& want : context.wants.of(claim)) add_to(wanted, want.told.tokens);
  return format_limit_list(wanted);
}

AdText listed_text(Context& context, const Block& block) {
  AdText text = block.own_text();
  const std::vector<Blocker> blockers = own_blockers(context, block);
  const bool delayed = block.status == JobStatus::held && block.dependencies() != nullptr &&
                       verdict_of(*block.dependencies()).from > context.now.wall;
  if (delayed || std::ranges::any_of(blockers, [](const Blocker& blocker) { return blocker.limit == "Dependency"; }))
    text.emplace(attr::kUnmetDependency, classad::quote(unmet_terms(*block.dependencies(), context.now.wall)));
  if (block.status == JobStatus::running && block.attempt() != nullptr) {
    const std::string awaited = awaited_tokens(context, block.attempt()->claim.id);
    if (!awaited.empty()) text.emplace(attr::kAwaitedTokens, classad::quote(awaited));
    if (!context.connected) text.emplace(attr::kOutOfTouch, "true");
  } else if (block.status == JobStatus::held) {
    text.emplace(attr::kSlurmReason, classad::quote(blockers.front().slurm_reason));
  } else if (!blockers.empty()) {
    text.merge(reason_attributes(blockers.front()));
  } else if (block.group != nullptr) {
    AdText reason = wire::decode<BlockAd>(block.group->reason.view()).value_or(BlockAd{}).ad;
    // A link that is cut looks connected for a while, and a job must have a reason then too.
    if (reason.empty()) reason = reason_attributes(pool_blocker("the negotiator has not yet answered for it"));
    text.merge(reason);
  }
  return text;
}

}  // namespace allot::submit
