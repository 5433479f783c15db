// The procs of a submission's blocks, checked and put in order.
#pragma once

#include <vector>

#include "schema/base/result.h"
#include "schema/proto/queue_calls.h"

namespace allot::submit {

// Jobs that differ from one another, in one submission.
inline constexpr int64_t kMostBlocks = 1'000'000;

Error too_many_blocks();

// Procs of one of the request's blocks.
struct Span {
  ProcRange procs;
  size_t block = 0;
};

// In order, with ranges that interleave taken apart.
Result<std::vector<Span>> ordered_spans(const std::vector<JobBlock>& blocks);

}  // namespace allot::submit
