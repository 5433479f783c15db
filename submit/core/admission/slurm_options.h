// What Slurm's options leave to whoever knows the pool.
#pragma once

#include <optional>

#include "schema/jobs/job_shape.h"
#include "submit/core/admission/pool_view.h"

namespace allot::submit {

// The attributes to change before a job is admitted, where `undefined` takes one away. There must be a policy.
//
// - A TimeLimit of kUnlimitedTime becomes the longest that the partition allows, where that has a default time.
// - Tools read the default partition's name from sinfo and give it back, also where no partition is configured.
// - As in Slurm, a pool that keeps no QoS and enforces none does not mind a script that names one.
// - Nor does a pool with no burst buffer mind one that asks for space in it.
Ad slurm_adjustments(const PoolView& pool, const Ad& job);

// The share of the fewest machines, in one of the job's partitions, that can each hold theirs. Absent if none can, or
// if they are fewest_machines(), which the job's ad has already.
std::optional<MachineShare> spread_that_fits(const PoolView& pool, const Ad& job, const JobShape& shape);

}  // namespace allot::submit
