// Whether jobs may enter the queue as they are, or stay in it as edited, and what the policy fills in.
#pragma once

#include "config/rules/admission.h"
#include "submit/core/admission/pool_view.h"
#include "submit/core/queue/jobs.h"

namespace allot::submit {

inline constexpr size_t kMostAttributes = 2'000;
inline constexpr size_t kMostAdBytes = size_t{16} << 20;

// Parses what a tool sent, within the limits above.
Result<Ad> checked_ad(const AdText& text, AdPtr parent);

// A begin time such as time() + 60 counts from now.
void fix_begin_time(WallTime now, Jobs& jobs);

// What only operators may set: a negative Nice and FixedPriority, which pass other users' jobs, and AdminComment.
Status check_nice(const PoolView& pool, const Caller& caller, const Ad& ad);
// A priority above zero puts a job ahead only where each user's jobs have an order of their own.
std::vector<std::string> priority_warnings(const PoolView& pool, const Ad& ad);
// Checks the attributes that no policy bears on.
Status check_job(const PoolView& pool, const Jobs& jobs);

// Whether what the queue indexes jobs under, or their own policy, reads one of these names.
bool indexing_reads(const PoolView& pool, const Ad& ad, std::span<const attr::Name> names);

struct Decision {
  std::optional<Refusal> refusal;  // if set, nothing else is
  Ad filled;                       // to be laid over the job's ad
  Request request;
  bool needs_pool_counts = false;
  std::vector<std::string> warnings;
};

// There must be a policy.
Decision admit_jobs(const PoolView& pool, WallTime now, const Caller& owner, const Ad& ad, int64_t count);

}  // namespace allot::submit
