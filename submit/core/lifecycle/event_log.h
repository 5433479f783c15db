// A job's event log, in the format that HTCondor's tools read. Nothing is logged for a job without a UserLog.
#pragma once

#include "submit/core/lifecycle/context.h"

namespace allot::submit {

enum class JobEvent {
  submitted = 0,
  executing = 1,
  evicted = 4,
  terminated = 5,
  aborted = 9,
  held = 12,
  released = 13,
};

// The entry's details come from the ad, from the attempt if there is one, and from `reason`.
void log_event(Context& context, const Jobs& jobs, JobEvent event, std::string_view reason = {});
void log_submission(Context& context, Cluster& cluster, const ProcRange& procs, std::string path);

// One job's whole entry, with its time in the local zone.
std::string format_entry(const LogEvent& event, int64_t proc);

}  // namespace allot::submit
