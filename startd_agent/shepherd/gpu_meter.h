// Adds up what a job uses of its GPUs, from the samples that the agent takes of the whole machine.
#pragma once

#include <optional>
#include <vector>

#include "schema/proto/shepherd.h"

namespace allot::agent {

// The vendor's tool gives a GPU's load as one figure, so jobs that share a GPU each get all of it. Memory is by process
// where the job holds only a part of its GPU.
class GpuMeter {
 public:
  // `processes` are the job's.
  void add(const GpuSample& sample, const Order& order, const std::vector<int>& processes);
  // With the mean load in percent, and the peak memory in bytes, each summed over the job's GPUs.
  Measured added_to(Measured measured) const;

 private:
  int64_t loads_ = 0;
  int64_t total_percent_ = 0;
  std::optional<int64_t> peak_bytes_;
};

}  // namespace allot::agent
