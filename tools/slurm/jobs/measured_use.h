// What the tasks of a step were measured to use, summed up as sacct shows it.
#pragma once

#include <string>
#include <string_view>

#include "schema/proto/claim.h"

namespace allot::tools::slurm {

enum class Flow { in, out };
enum class Statistic { average, total, max, max_node, max_task, min, min_node, min_task };

// Of one resource, as in MaxRSS. Empty if it was not measured.
std::string use_of(const StepRecord& step, Flow flow, Statistic statistic, std::string_view resource);
// Of every resource that was measured, as in TRESUsageInMax.
std::string use_of_all(const StepRecord& step, Flow flow, Statistic statistic);

}  // namespace allot::tools::slurm
