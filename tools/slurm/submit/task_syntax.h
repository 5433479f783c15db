// The values of --cpu-bind, --gpu-bind and --distribution.
#pragma once

#include <string>
#include <string_view>

#include "schema/base/result.h"
#include "schema/proto/step.h"

namespace allot::tools::slurm {

template <class Value>
struct PartlyMet {
  Value value{};
  std::string unmet;  // the part of the text that can have no effect
};

Result<Binding> parse_cpu_binding(std::string_view text);
// `none` is BindTo::nothing with a count, which sets it apart from no option at all.
Result<PartlyMet<Binding>> parse_gpu_binding(std::string_view text);
// As StepLaunch::plane.
Result<PartlyMet<int32_t>> parse_distribution(std::string_view text);

}  // namespace allot::tools::slurm
