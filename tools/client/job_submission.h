// Sending jobs to the submit daemon, exactly once.
#pragma once

#include <cstdint>

#include "schema/classad/ad.h"
#include "schema/proto/queue_calls.h"
#include "tools/client/client.h"

namespace allot::tools {

// A cluster of jobs with one ad.
ClusterJobs like_jobs(const classad::Ad& ad, const std::vector<ProcRange>& procs);

// Gives the request an idempotency key, and sends it again on a new connection if the answer is lost. Returns the
// answer as it came, for a tool that words refusals and warnings its own way; its body is a Submitted.
Result<Answer> send_submission(Client& client, Submit request);

// The same, but a refusal becomes an error and warnings are printed.
Result<Submitted> submit_jobs(Client& client, ClusterJobs jobs);

}  // namespace allot::tools
