// A shepherd's parent, which kills the job if the shepherd dies.
#pragma once

#include "startd_agent/spool/claim_record.h"

namespace allot::agent {

// Waits for the shepherd to end, and returns once every process that it left is gone. The calling process must be a
// subreaper with SIGCHLD blocked, so that they all come to it, whatever sessions they have made.
void outlive_shepherd(int shepherd_pid, ClaimRecord& record, int shepherd_number);

}  // namespace allot::agent
