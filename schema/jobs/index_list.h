// Lists of an array's indexes, as Slurm writes them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/job_id.h"

namespace allot {

// "1-7:3,9", as ranges that rise and share no index.
Result<std::vector<ProcRange>> parse_indexes(std::string_view text);
// The reverse, for ranges in any order. Short ranges with a step are written out, as more clients can read that.
std::string format_indexes(std::vector<ProcRange> ranges);

int64_t count_indexes(const std::vector<ProcRange>& ranges);

}  // namespace allot
