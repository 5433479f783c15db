// What a job was measured to use: summed over its machines, and as attributes of its ad.
#pragma once

#include <map>
#include <string>

#include "schema/classad/ad.h"
#include "schema/proto/claim.h"

namespace allot {

inline constexpr std::string_view kGpuUtilisation = "gres/gpuutil";  // percent, summed over GPUs
inline constexpr std::string_view kGpuMemory = "gres/gpumem";        // bytes at the peak

Measured sum_over_machines(const std::map<std::string, Measured>& by_machine);

void write_measured(classad::Ad& job, const Measured& measured);
// Before another attempt.
void erase_measured(classad::Ad& job);
Measured read_measured(const classad::Ad& job);

}  // namespace allot
