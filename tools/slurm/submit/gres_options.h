// The values of --gres and --gpus.
#pragma once

#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/job_shape.h"

namespace allot::tools::slurm {

// --gres: "gpu", "gpu:2", "gpu:a100:2,fpga".
Result<std::vector<GresCount>> parse_gres(std::string_view text);
// --gpus and its kin: "2" or "a100:2".
Result<std::vector<GresCount>> parse_gpus(std::string_view text);

}  // namespace allot::tools::slurm
