// Jobs, array tasks and steps as Slurm's users name them: 7, 7_2, 7_[1-5:2,9], 7.0 and 7_2.batch.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/jobs/index_list.h"
#include "schema/proto/queue_calls.h"

namespace allot::tools::slurm {

// The step number that stands for a job's own script.
inline constexpr int32_t kBatchStep = -1;

struct NamedJob {
  std::string typed;
  JobSelector jobs;
  std::optional<int32_t> step;
};

// Each word is a list of names, split by commas or spaces.
Result<std::vector<NamedJob>> parse_job_names(const std::vector<std::string>& words);

}  // namespace allot::tools::slurm
