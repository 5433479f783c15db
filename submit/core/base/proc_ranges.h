// Arithmetic on ranges of procs.
#pragma once

#include <vector>

#include "schema/jobs/job_id.h"

namespace allot::submit {

inline ProcRange one_proc(int64_t proc) {
  return {proc, 1, 1};
}

// The procs of `range` from `lowest` to `highest`. There may be none.
ProcRange clip(const ProcRange& range, int64_t lowest, int64_t highest = kProcLimit);

// The first procs that both have and that are neighbours in `range`. There may be none.
ProcRange first_common_run(const ProcRange& range, const ProcRange& other);

// Adds procs that come after all of `ranges`, to the last range where they continue it.
void append_procs(std::vector<ProcRange>& ranges, const ProcRange& procs);

// `ranges` are in order, and no two interleave.
bool has_proc(const std::vector<ProcRange>& ranges, int64_t proc);

}  // namespace allot::submit
