// What becomes of a job whose shepherd has died.
#pragma once

#include <string>

#include "startd_agent/spool/claim_record.h"

namespace allot::agent {

inline constexpr Millis kBetweenOrphanKills{20};

// Kills what is in the job's cgroup or its command's session. Returns whether there was anything.
bool kill_orphans(const RecordedClaim& claim, int shepherd_number, const std::string& boot_id);

// Kills what is in a job's cgroup for which there is no record, waits a while for it to die, and removes the cgroup.
void clear_unrecorded_cgroup(const CgroupPlace& place, int shepherd_number);

// Removes the job's scratch folder and script.
void remove_job_files(const Order& order, int shepherd_number);

Outcome orphaned_outcome(const RecordedClaim& claim, const std::string& boot_id, Now now);

}  // namespace allot::agent
