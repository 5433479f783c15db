// From Slurm's many ways to size a job to Allot's one: some machines, with the same share of each or
// with a share that grows with their tasks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/classad/ad.h"
#include "schema/proto/job_shape.h"

namespace allot {

// What the Slurm commands call the partition of a pool that has none configured.
inline constexpr std::string_view kImplicitPartition = "main";

// The TimeLimit of --time=0, in place of which the submit daemon puts the longest that the partition allows. One of
// release 0.1.0 refuses it, where it would give a job with no TimeLimit the partition's default.
inline constexpr std::string_view kUnlimitedTime = "unlimited";

std::string format_gres(const std::vector<GresCount>& gres);
bool is_gpu(const GresCount& item);
int64_t count_gpus(const std::vector<GresCount>& gres);

struct MachineShare {
  int64_t machines = 1;
  std::optional<int64_t> tasks;  // over all machines; absent if no option decides it
  int64_t cpus = 1;
  std::optional<int64_t> memory;
  std::vector<GresCount> gres;
};

// Whether its figures are ones that options can give. The functions below divide by them.
bool is_sound(const JobShape& shape);

// The bounds on the number of machines that the options leave.
int64_t fewest_machines(const JobShape& shape);
int64_t most_machines(const JobShape& shape);

// What does not divide evenly is rounded up. Fails if the options contradict one another.
Result<MachineShare> share_among(const JobShape& shape, int64_t machines);

void write_share(classad::Ad& ad, const JobShape& shape, const MachineShare& share);

// Sizes the job so that the scheduler chooses its machines and each one's tasks. False, with nothing written, if the
// options leave no choice, or ask for GPUs in a way that only an even share meets.
bool write_uneven_share(classad::Ad& ad, const JobShape& shape);

}  // namespace allot
