// Turning a request into a queued job, and a refusal into Slurm's words.
#pragma once

#include <string>

#include "schema/proto/queue_calls.h"
#include "tools/client/client.h"
#include "tools/slurm/submit/job_request.h"

namespace allot::tools::slurm {

std::string_view name_of(Submitter submitter);
// "COMMAND: TEXT" on stderr, unless the request says --quiet.
void tell(const JobRequest& request, std::string_view text);
void print_warnings(JobRequest& request);

// --chdir, from the current folder.
std::string working_folder(const JobRequest& request);
uint32_t current_umask();

// The daemon's sentence, after Slurm's phrase for its cause.
std::string refusal_in_slurm_words(const Refusal& refusal);

// Completes the request's ad and submits it, once. The ad then has what the daemon chose, such as the number of
// machines. With --test-only nothing is queued.
Result<Submitted> submit_request(Client& client, JobRequest& request);

}  // namespace allot::tools::slurm
