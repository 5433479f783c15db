#include "submit/core/calls/run_explanation.h"

#include "schema/base/units.h"
#include "schema/jobs/job_run.h"
#include "schema/resources/blocker_text.h"
#include "submit/core/calls/wait_reason.h"

namespace allot::submit {
namespace {

std::string how_it_exited(const Ad& ad) {
  if (flag_of(ad, attr::kExitBySignal)) {
    return "was killed by signal " + signal_name(static_cast<int>(number_of(ad, attr::kExitSignal)));
  }
  return fmt::format("exited with code {}", number_of(ad, attr::kExitCode));
}

Explanation how_it_ended(const Ad& ad) {
  const std::optional<EndState> state = end_state_of(ad);
  const std::string reason = text_of(ad, attr::kEndReason);
  const auto because = [&](const std::string& what) { return reason.empty() ? what : what + ": " + reason; };
  if (status_of(ad) == JobStatus::removed) return {"removed", "it was removed: " + text_of(ad, attr::kRemoveReason)};
  if (state == EndState::completed) return {"completed", "it " + how_it_exited(ad)};
  if (state == EndState::preempted) return {"preempted", because("it was preempted, and not requeued")};
  if (state == EndState::node_fail) return {"failed", because("it lost its machine, and was not requeued")};
  if (state == EndState::timeout) {
    return {.state = "failed",
            .summary = "it reached its time limit of " + format_duration(Seconds(number_of(ad, attr::kTimeLimit))),
            .remedies = {"submit it again with a longer time limit"}};
  }
  if (state == EndState::out_of_memory) {
    return {
        .state = "failed",
        .summary = because("it ran out of memory"),
        .remedies = {
            ad.contains(attr::kMaxNodes) && ad.contains(attr::kMemoryPerCpu)
                ? fmt::format("submit it again with more than {} MiB for each CPU", number_of(ad, attr::kMemoryPerCpu))
                : fmt::format("submit it again with more than {} MiB", number_of(ad, attr::kRequestMemory))}};
  }
  return {"failed", because("it " + how_it_exited(ad))};
}

}  // namespace

Explanation explain_end(const Ad& ad, WallTime now) {
  Explanation explanation = how_it_ended(ad);
  explanation.run = describe_run(ad, now);
  return explanation;
}

Explanation explain_run(Context& context, const Ad& ad, const Claim& claim) {
  Explanation own{"running", fmt::format("it has been running on {} since {}", text_of(ad, attr::kAllocNodes),
                                         format_timestamp(claim.started))};
  if (!claim.facts.reservation.empty()) own.summary += " in reservation " + claim.facts.reservation;
  if (!claim.limits.empty()) own.summary += ", holding " + claim.limits;
  if (const std::string awaited = awaited_tokens(context, claim.id); !awaited.empty())
    own.summary += ", and waits for " + awaited;
  own.run = describe_run(ad, context.now.wall);
  return own;
}

Explanation with_pool_view(Explanation own, std::optional<Explanation> pool) {
  if (!pool)
    pool = {.blockers = {pool_blocker("the submit daemon cannot reach the negotiator, so this may be out of date")}};
  if (!pool->blockers.empty()) own.summary += ": " + describe(pool->blockers.front());
  own.blockers = std::move(pool->blockers);
  own.remedies = std::move(pool->remedies);
  return own;
}

}  // namespace allot::submit
