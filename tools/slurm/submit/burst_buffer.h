// The value of --bb, or a script's #DW line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace allot::tools::slurm {

struct BurstBufferRequest {
  int64_t mib = 0;  // rounded up
  std::vector<std::string> warnings;
};

Result<BurstBufferRequest> parse_burst_buffer(std::string_view text);

}  // namespace allot::tools::slurm
