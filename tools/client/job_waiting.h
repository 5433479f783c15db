// Waiting on a job that belongs to this tool, through any restart of the submit daemon.
#pragma once

#include "schema/classad/ad.h"
#include "tools/client/attach.h"

namespace allot::tools {

enum class Until { started, left_queue };

// The job's ad once it runs, or has left the queue. SIGINT, SIGTERM and SIGHUP remove the job and end the tool. A job
// that will not get there by itself is removed too, and the error says why.
Result<classad::Ad> wait_for_job(Client& client, JobId job, Until until, const WaitOptions& options = {});

// Uses a connection of its own. If the daemon is away, the job is removed when this tool does not come back for it.
void remove_own_job(JobId job, const std::string& reason);

// Until the tool exits, tells each new run of the submit daemon that the job is still wanted.
void keep_job_wanted(const Client& client, JobId job);

}  // namespace allot::tools
