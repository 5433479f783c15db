// From Slurm's many ways to size a job to Allot's one: some machines, with the same share of each.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/classad/ad.h"

namespace allot::tools::slurm {

struct GresCount {
  std::string name;  // "gpu" or "gpu:a100"
  int64_t count = 1;
};

// --gres: "gpu", "gpu:2", "gpu:a100:2,fpga".
Result<std::vector<GresCount>> parse_gres(std::string_view text);
// --gpus and its kin: "2" or "a100:2".
Result<std::vector<GresCount>> parse_gpus(std::string_view text);
std::string format_gres(const std::vector<GresCount>& gres);
bool is_gpu(const GresCount& item);
int64_t count_gpus(const std::vector<GresCount>& gres);

// As the options gave it. Sizes are MiB.
struct JobShape {
  std::optional<int64_t> min_nodes;
  std::optional<int64_t> max_nodes;
  std::optional<int64_t> tasks;
  std::optional<int64_t> tasks_per_node;
  std::optional<int64_t> tasks_per_gpu;
  std::optional<int64_t> cpus_per_task;
  std::optional<int64_t> cpus_per_gpu;
  std::optional<int64_t> min_cpus;
  std::optional<int64_t> memory;
  std::optional<int64_t> memory_per_cpu;
  std::optional<int64_t> memory_per_gpu;
  std::vector<GresCount> gres;
  std::vector<GresCount> gpus;
  std::vector<GresCount> gpus_per_node;
  std::vector<GresCount> gpus_per_task;
  int64_t named_nodes = 0;
  bool overcommit = false;
};

struct MachineShare {
  int64_t machines = 1;
  std::optional<int64_t> tasks;  // over all machines; absent if no option decides it
  int64_t cpus = 1;
  std::optional<int64_t> memory;
  std::vector<GresCount> gres;
};

// The bounds on the number of machines that the options leave.
int64_t fewest_machines(const JobShape& shape);
int64_t most_machines(const JobShape& shape);

// What does not divide evenly is rounded up. Fails if the options contradict one another.
Result<MachineShare> share_among(const JobShape& shape, int64_t machines);

void write_share(classad::Ad& ad, const JobShape& shape, const MachineShare& share);

}  // namespace allot::tools::slurm
