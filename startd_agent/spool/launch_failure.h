// Why a job could not be launched, and what follows from whose fault that is.
#pragma once

#include <optional>
#include <string>

#include "schema/jobs/job_state.h"
#include "schema/proto/launch.h"

namespace allot::agent {

enum class Blame {
  job,       // it would fail alike on any machine
  either,    // only another machine can tell, as with a missing folder
  machine,   // which is drained until an admin resumes it
  shortage,  // the machine's too, but one that passes, and that a job can cause
  nobody,
};

struct LaunchFailure {
  Blame blame = Blame::job;
  std::string detail;
  int hold_code = kHeldAtLaunch;
  int error_number = 0;
};

// For a failure of the machine's own disks or processes.
Blame blame_for(int error_number);

// Set if the folder's disk has room for an ordinary job, but not for this job's `bytes`. To write them would only
// fill the disk, and make it look like the machine's shortage.
std::optional<LaunchFailure> check_fit(size_t bytes, const std::string& folder, const std::string& machine);

// How an attempt ends that is stopped before its command has run. If its machine is going, it does not count, so that
// even a job that may not be requeued stays in the queue.
EndCause cause_before_launch(EndCause stop);

// The attempt counts against the job only if the fault is its own, or may be and it has nowhere else to go.
Outcome outcome_of(LaunchFailure failure, const Launch& launch, const std::string& machine);

}  // namespace allot::agent
