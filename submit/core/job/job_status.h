// The one place where a job moves from one state to another.
#pragma once

#include "submit/core/job/job_ad.h"

namespace allot::submit {

// Does nothing if the job has that status already, and aborts unless is_allowed_move().
void set_status(Ad& job, JobStatus status, WallTime now);

}  // namespace allot::submit
