#include <algorithm>
#include <csignal>
#include <cstdio>

#include "schema/base/units.h"
#include "schema/posix/users.h"
#include "tools/slurm/commands.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/jobs/job_choice.h"

namespace allot::tools::slurm {
namespace {

// SIGKILL for a whole job cancels it, and so reaches one that waits.
Result<ActOnJobs> cancel_action(const Arguments& arguments, std::optional<int32_t> step) {
  ALLOT_ASSIGN(const int signal, parse_signal(arguments.value("signal").value_or("KILL")));
  if (signal == SIGKILL && !step)
    return ActOnJobs{.action = JobAction::remove,
                     .reason = fmt::format("via scancel (by user {})", posix::current_user().name)};
  ActOnJobs action{.action = JobAction::signal, .signal = signal, .target = SignalTarget::steps};
  if (arguments.has("batch") || step == kBatchStep) action.target = SignalTarget::main_process;
  if (arguments.has("full")) action.target = SignalTarget::everything;
  if (step != kBatchStep) action.step = step;
  return action;
}

// What to say of a job that was named and left as it was. Slurm passes over one that has ended, unless it was to get a
// signal.
std::string_view cancel_problem(const Acted& acted, bool signalling) {
  if (acted.denied > 0) return "Access/permission denied";
  if (acted.changed > 0 || !signalling) return "";
  return acted.wrong_state > 0 ? "Job is pending execution" : "Invalid job id specified";
}

Result<int> run_scancel(const Arguments& arguments) {
  ALLOT_ASSIGN(JobChoice choice, JobChoice::from(arguments, arguments.operands));
  ALLOT_ASSIGN(const std::vector<const JobState*> states, parse_states(listed(arguments, "state")));
  if (arguments.has("state") && states.empty()) return fail("--state names no state");
  choice.require_states(states);
  if (choice.named.empty() && choice.users.empty() && choice.conditions.empty())
    return fail("No job identification provided");
  ALLOT_ASSIGN(Client client, Client::connect());
  if (choice.named.empty()) {
    ALLOT_ASSIGN(ActOnJobs action, cancel_action(arguments, std::nullopt));
    action.filter = choice.filter();
    ALLOT_ASSIGN(const Acted acted, client.call<Acted>(action));
    if (acted.denied > 0 && !choice.users.empty())
      return fail("Access/permission denied: {} of the jobs are another user's", acted.denied);
    return 0;
  }
  // Waiting jobs go first, lest one start in the room that another leaves.
  const std::vector<NamedJob> named = choice.named;
  if (!arguments.has("signal") && named.size() > 1) {
    JobChoice waiting = choice;
    std::erase_if(waiting.named, [](const NamedJob& job) { return job.step.has_value(); });
    waiting.conditions.emplace_back("JobStatus != 2");
    ALLOT_ASSIGN(ActOnJobs action, cancel_action(arguments, std::nullopt));
    action.filter = waiting.filter();
    if (!waiting.named.empty()) ALLOT_TRY(client.call<Acted>(action));
  }
  int code = 0;
  for (const NamedJob& job : named) {
    ALLOT_ASSIGN(ActOnJobs action, cancel_action(arguments, job.step));
    choice.named = {job};
    action.filter = choice.filter();
    ALLOT_ASSIGN(const Acted acted, client.call<Acted>(action));
    const std::string_view problem =
        cancel_problem(acted, action.action == JobAction::signal && !arguments.has("quiet"));
    if (!problem.empty()) {
      fmt::print(stderr, "scancel: error: Kill job error on job id {}: {}\n", job.typed, problem);
      code = 1;
    } else if (arguments.has("verbose")) {
      fmt::print(stderr, "scancel: {} job {}\n",
                 acted.changed == 0   ? "Found no"
                 : action.signal == 0 ? "Terminating"
                                      : "Signalling",
                 job.typed);
    }
  }
  return code;
}

}  // namespace

Command scancel_command() {
  return {.name = "scancel",
          .summary = "Cancel or signal jobs, as Slurm's scancel does",
          .usage = "[options] [JOB[_INDEXES][.STEP]...]",
          .options = {{"account", 'A', Takes::value, "NAME", "only jobs of this account"},
                      {"batch", 'b', Takes::nothing, "", "signal the script, and not its steps"},
                      {"ctld"},
                      {"full", 'f', Takes::nothing, "", "signal every process of the job"},
                      {"me", 0, Takes::nothing, "", "only your own jobs"},
                      {"name|jobname", 'n', Takes::value, "NAME", "only jobs of this name"},
                      {"nodelist", 'w', Takes::value, "NODES", "only jobs on these machines"},
                      {"partition", 'p', Takes::value, "NAME", "only jobs in this partition"},
                      {"qos", 'q', Takes::value, "NAME", "only jobs with this QoS"},
                      {"quiet", 'Q', Takes::nothing, "", "say nothing of a job that does not run"},
                      {"reservation", 'R', Takes::value, "NAME", "only jobs in this reservation"},
                      {"signal", 's', Takes::value, "SIGNAL", "send this to the job's steps, and let it run on"},
                      {"state", 't', Takes::value, "STATE", "only PENDING or RUNNING jobs"},
                      {"user", 'u', Takes::value, "NAME", "only jobs of this user"},
                      {"verbose", 'v', Takes::nothing, "", "say what became of each job that is named"},
                      {"wckey", 0, Takes::value, "KEY", "only jobs with this label"}},
          .examples = "scancel 7 9_[1-4]\nscancel --me -t PENDING\nscancel --batch --signal=USR1 7",
          .run = as_slurm<run_scancel>};
}

}  // namespace allot::tools::slurm
