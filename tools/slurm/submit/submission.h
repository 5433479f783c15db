// Turning a request into a queued job, and a refusal into Slurm's words.
#pragma once

#include <optional>
#include <string>

#include "schema/proto/queue_calls.h"
#include "tools/client/client.h"
#include "tools/slurm/machine_view.h"
#include "tools/slurm/submit/job_request.h"

namespace allot::tools::slurm {

std::string_view name_of(Submitter submitter);
// "COMMAND: TEXT" on stderr, unless the request says --quiet.
void tell(const JobRequest& request, std::string_view text);
void print_warnings(JobRequest& request);

// --chdir, from the current folder.
std::string working_folder(const JobRequest& request);
uint32_t current_umask();

// The fewest machines, above fewest_machines(), whose shares of the job fit in one of its partitions.
std::optional<int64_t> machines_that_fit(const JobRequest& request, const MachineView& view);

// Completes the request's ad and submits it. A job whose tasks or GPUs may spread is tried on the fewest machines that
// its options allow, and only if that is refused on as many as it needs. With --test-only nothing is queued.
Result<Submitted> submit_request(Client& client, JobRequest& request);

}  // namespace allot::tools::slurm
