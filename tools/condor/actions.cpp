// condor_rm, condor_hold, condor_release and condor_vacate_job.
#include <cstdio>

#include "schema/posix/users.h"
#include "tools/client/job_listing.h"
#include "tools/condor/commands.h"
#include "tools/condor/dag_jobs.h"
#include "tools/condor/job_choices.h"
#include "tools/condor/schedd.h"

namespace allot::tools::condor {
namespace {

struct ActionWords {
  JobAction action;
  std::string_view command;
  std::string_view summary;
  std::string_view verb;
  std::string_view done;
  std::string_view wrong_state;
  std::string_view examples;
};

constexpr ActionWords kActions[] = {
    {JobAction::remove, "condor_rm", "Remove jobs from the queue, stopping any that run", "remove",
     "marked for removal", "already marked for removal",
     "condor_rm 12.3\ncondor_rm -constraint 'JobStatus == 5'\ncondor_rm -all"},
    {JobAction::hold, "condor_hold", "Keep jobs from running, stopping any that run", "hold", "held",
     "already held, or ending", "condor_hold 12 -reason 'wrong input'"},
    {JobAction::release, "condor_release", "Let held jobs run again", "release", "released", "not held to be released",
     "condor_release 12\ncondor_release -all"},
    {JobAction::requeue, "condor_vacate_job", "Stop running jobs and queue them again", "vacate", "vacated",
     "not running to be vacated", "condor_vacate_job 12.3"},
};

// Prints the outcome, and returns whether it was a success.
bool report_action(const ActionWords& words, const JobChoice& choice, const Acted& acted) {
  const bool single = !choice.job.empty();
  const bool everything = !single && choice.group.empty();
  if (acted.changed > 0 || (everything && acted.wrong_state == 0)) {
    fmt::print("{} {}\n", single ? "Job " + choice.job : "All jobs" + choice.group + " have been", words.done);
    return true;
  }
  std::fflush(stdout);
  const std::string subject = single ? "job " + choice.job : "jobs" + choice.group;
  if (acted.denied > 0) {
    fmt::print(stderr, "Permission denied to {} {}: only the owner or an admin may\n", words.verb, subject);
  } else if (acted.wrong_state > 0) {
    fmt::print(stderr, "J{} {}\n", subject.substr(1), words.wrong_state);
  } else if (single) {
    fmt::print(stderr, "Job {} not found\n", choice.job);
  } else {
    fmt::print(stderr, "Couldn't find/{} all {}\n", words.verb, subject);
  }
  return false;
}

std::string is_within_workflow(int64_t id) {
  return fmt::format(R"({0} =?= {1} || stringListMember("{1}", {2} ?: ""))", dag_attr::kId, id, dag_attr::kOuterIds);
}

// The nodes go first, or the queue would be left with a workflow that nothing finishes.
Status act_on_workflow_nodes(Client& client, ActOnJobs request) {
  JobFilter workflows = request.filter;
  workflows.constraint = fmt::format("{} =!= undefined && ({})", dag_attr::kNodesTotal,
                                     workflows.constraint.empty() ? "true" : workflows.constraint);
  ALLOT_ASSIGN(const std::vector<ListedJobs> found,
               list_jobs(client, {.filter = workflows, .queued = true, .attributes = {"Owner"}}));
  for (const ListedJobs& workflow : found) {
    request.filter = {.users = {workflow.ad->get_string("Owner").value_or("")},
                      .constraint = is_within_workflow(workflow.cluster)};
    ALLOT_TRY(client.call<Acted>(request));
  }
  return {};
}

// A workflow whose submission was killed midway has nodes, but no last job to bear its id.
Result<Acted> act_on_stray_nodes(Client& client, ActOnJobs request) {
  const std::string& chosen = request.filter.constraint;
  request.filter = {.constraint = fmt::format("{} =!= undefined && ({}) && ({})", dag_attr::kFile,
                                              is_within_workflow(request.filter.ids.front().cluster),
                                              chosen.empty() ? "true" : chosen)};
  return client.call<Acted>(request);
}

Result<int> run_action(const ActionWords& words, const Arguments& arguments) {
  ALLOT_ASSIGN(const std::vector<JobChoice> choices,
               job_choices(arguments.operands, arguments.values("constraint"), arguments.has("all")));
  ALLOT_ASSIGN(Client client, connect_to_schedd(arguments));
  const std::string reason =
      fmt::format("{} (by user {})", arguments.value("reason").value_or(fmt::format("via {}", words.command)),
                  posix::current_user().name);
  bool all_succeeded = true;
  for (const JobChoice& choice : choices) {
    const ActOnJobs request{.filter = choice.filter,
                            .action = words.action,
                            .reason = reason,
                            .force = arguments.has("forcex"),
                            .as_user = true};
    if (!choice.filter.ids.empty()) ALLOT_TRY(act_on_workflow_nodes(client, request));
    ALLOT_ASSIGN(Acted acted, client.call<Acted>(request));
    const bool is_cluster = !choice.filter.ids.empty() && choice.filter.ids.front().procs.empty();
    if (is_cluster && acted.changed + acted.denied + acted.wrong_state == 0) {
      ALLOT_ASSIGN(acted, act_on_stray_nodes(client, request));
    }
    // -forcex follows a plain removal, which may have done all the work.
    if (request.force && acted.changed == 0 && acted.denied == 0) {
      ALLOT_ASSIGN(const std::vector<ListedJobs> gone,
                   list_jobs(client, {.filter = choice.filter, .ended = true, .attributes = {"Owner"}, .limit = 1}));
      acted.changed = acted.wrong_state + count_jobs(gone);
    }
    all_succeeded &= report_action(words, choice, acted);
  }
  return all_succeeded ? 0 : 1;
}

template <size_t row>
Command action_command() {
  const ActionWords& words = kActions[row];
  Command command{
      .name = words.command,
      .borrowed = true,
      .summary = words.summary,
      .usage = "[options] CLUSTER | CLUSTER.PROC | USER ...\n[options] -constraint EXPR\n[options] -all",
      .syntax = Syntax::condor,
      .options = {{"all", 0, Takes::nothing, "", "all of the caller's jobs; for an admin, everyone's"},
                  {"constraint", 0, Takes::value, "EXPR", "only jobs for which the expression is true"},
                  {"reason", 0, Takes::value, "TEXT", "recorded in the job and its event log"},
                  kScheddOption},
      .notes = "The id of a workflow stands for all of its jobs.",
      .examples = words.examples,
      .run = [](const Arguments& arguments) { return run_action(kActions[row], arguments); },
  };
  if (words.action == JobAction::remove) {
    command.options.push_back({"forcex", 0, Takes::nothing, "", "also take out jobs that leave_in_queue keeps"});
  }
  return command;
}

}  // namespace

std::vector<Command> action_commands() {
  return {action_command<0>(), action_command<1>(), action_command<2>(), action_command<3>()};
}

}  // namespace allot::tools::condor
