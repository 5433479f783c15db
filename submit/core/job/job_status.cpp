#include "submit/core/job/job_status.h"

#include "schema/base/clock.h"

namespace allot::submit {
namespace {

void clear_hold(Ad& job) {
  if (const auto reason = job.get_string(attr::kHoldReason)) job.set(attr::kLastHoldReason, *reason);
  for (const attr::Name name : {attr::kHoldReason, attr::kHoldReasonCode, attr::kHoldReasonSubCode, attr::kHeldByAdmin,
                                attr::kCostlyAttribute}) {
    job.erase(name);
  }
}

}  // namespace

void set_status(Ad& job, JobStatus status, WallTime now) {
  const JobStatus before = status_of(job);
  if (before == status) return;
  ALLOT_INVARIANT(is_allowed_move(before, status));
  if (before == JobStatus::held) clear_hold(job);
  if (status == JobStatus::held || status == JobStatus::idle) job.erase(attr::kEligibleDate);
  job.set(attr::kJobStatus, static_cast<int>(status));
  job.set(attr::kEnteredCurrentStatus, unix_seconds(now));
}

}  // namespace allot::submit
