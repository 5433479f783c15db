// Running a job or a step in the foreground: the tool's input, output and signals are the job's.
//   allot run:             submit with Attached, then attach_to_job()
//   salloc:                submit with Attached and no Cmd, wait_for_allocation(), run the command with
//                          JobPlace::variables, finish_allocation()
//   srun outside a job:    as salloc, with run_step() in place of the command
//   srun inside a job:     locate_job(), run_step()
// `client` is the connection that submitted the job, and is kept open for as long as the job is wanted.
#pragma once

#include <functional>
#include <optional>

#include "schema/proto/step.h"
#include "tools/client/client.h"

namespace allot::tools {

struct WaitOptions {
  std::optional<Seconds> patience;   // then the job is removed, and the wait fails with retry_may_help
  std::function<void()> on_waiting;  // called once, if the job has not started within a moment
};

// Returns once the job runs. SIGINT, SIGTERM and SIGHUP remove the job and end the tool. A job that is removed
// first, or held for a fault, is an error that gives the reason.
Result<JobPlace> wait_for_allocation(Client& client, JobId job, const WaitOptions& options = {});

// For an allocation on which a step could not start. If that is because its machine could not launch it, this waits
// for the one that takes its place. Absent if there will be none.
Result<std::optional<JobPlace>> wait_for_replacement(Client& client, const JobPlace& lost, bool known_to_be_ending);

// Fails if the job is not running.
Result<JobPlace> locate_job(Client& client, JobId job);
// The same, on a connection of its own. Within a job it waits for an agent that is away, so that restarting one fails
// no script.
Result<JobPlace> locate_job(JobId job);

// Ends a job that runs no command, and returns once it has left the queue.
Status finish_allocation(Client& client, JobId job, int exit_code);

// Waits for a job that was submitted with Attached, passes the streams through, and returns once it has left the
// queue. `terminal` is the job's Terminal attribute. A signal to the tool removes the job.
Result<Outcome> attach_to_job(Client& client, JobId job, bool terminal, const WaitOptions& options = {});

// Runs a step in a running job, on as many of its machines as it needs. Any value in step.terminal asks for a
// pseudo-terminal; its size is filled in here. SIGINT, SIGTERM and SIGHUP cancel the step, and SIGUSR1 and SIGUSR2
// are passed on. The outcome is that of the worst task; its `detail`, if any, is for the caller to print.
Result<Outcome> run_step(const JobPlace& job, StepLaunch step);

// The exit code as a shell would give it: 128 + N for signal N, and not 0 for a job that was cut short.
int shell_status(const Outcome& outcome);

}  // namespace allot::tools
