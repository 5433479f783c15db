// allot rm, hold, release and qedit.
#include <algorithm>
#include <array>

#include "schema/base/clock.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_ranking.h"
#include "schema/posix/users.h"
#include "tools/client/job_listing.h"
#include "tools/native/commands.h"
#include "tools/native/job_edits.h"
#include "tools/native/job_options.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

struct ActionWords {
  std::string_view command;
  std::string_view done;
  std::string_view wrong_state;  // follows "it is" or "they are"
};

constexpr Option kAllMine = {"all", 'a', Takes::nothing, "", "all of your own jobs"};
constexpr Option kWhere = {"constraint", 0, Takes::value, "EXPR", "only jobs that meet a ClassAd expression"};
constexpr Option kReason = {"reason", 0, Takes::value, "TEXT", "kept with each job"};

Result<JobFilter> chosen_jobs(const Arguments& arguments, const std::vector<std::string>& operands) {
  if (arguments.has("all")) {
    if (!operands.empty()) return fail("give ids or --all, not both");
    ALLOT_ASSIGN(JobFilter filter, job_filter({}, arguments.values("constraint")));
    filter.users = {posix::current_user().name};
    return filter;
  }
  if (operands.empty() && !arguments.has("constraint"))
    return fail("say which jobs: ids, a user, --constraint or --all");
  return job_filter(operands, arguments.values("constraint"));
}

Result<int> act_on(const Arguments& arguments, const std::vector<std::string>& operands, ActOnJobs request,
                   const ActionWords& words) {
  ALLOT_ASSIGN(request.filter, chosen_jobs(arguments, operands));
  const std::string by = fmt::format("via allot {} (by user {})", words.command, posix::current_user().name);
  request.reason = arguments.has("reason") ? fmt::format("{}, {}", arguments.value("reason").value_or(""), by) : by;
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const std::vector<std::string> missing, ids_not_in_queue(client, request.filter, operands));
  ALLOT_ASSIGN(const Acted acted, client.call<Acted>(request));

  const bool by_id = !request.filter.ids.empty();
  const auto left = [](int64_t count, std::string_view why) {
    return fmt::format("{} left alone, as {} {}", counted(count, "job"), count == 1 ? "it is" : "they are", why);
  };
  std::vector<std::string> faults;
  if (!missing.empty()) faults.push_back("not in the queue: " + join(missing, ", "));
  if (acted.denied > 0) faults.push_back(left(acted.denied, "not yours to change"));
  if (acted.wrong_state > 0 && acted.changed == 0 && by_id)
    faults.push_back(left(acted.wrong_state, words.wrong_state));
  if (faults.empty() && acted.changed == 0 && acted.wrong_state == 0 && !arguments.has("all"))
    faults.push_back("no job in the queue matches " +
                     (operands.empty() ? "the constraint" : printable(join(operands, ", "))));
  if (acted.changed > 0 || faults.empty()) fmt::print("{} {}\n", words.done, counted(acted.changed, "job"));
  if (!faults.empty()) return Error{join(faults, "; ")};
  return 0;
}

Result<int> edit_main(const Arguments& first) {
  // Options end at the first id, so that a value may start with a dash. They may also come straight after the ids.
  Arguments arguments = first;
  std::vector<std::string> words = first.after_dashes.value_or(first.operands);
  auto rest = words.begin();
  if (rest != words.end() && !first.has("all") && !first.has("constraint")) ++rest;
  rest = std::find_if(rest, words.end(), [](const std::string& word) { return !parse_job_range(word); });
  const std::vector<std::string> targets(words.begin(), rest);
  words.erase(words.begin(), rest);
  if (!words.empty() && words.front().starts_with('-')) {
    ALLOT_ASSIGN(Arguments more, parse_arguments(edit_command().options, Syntax::gnu_ordered, words));
    arguments.options.insert(arguments.options.end(), more.options.begin(), more.options.end());
    words = more.after_dashes.value_or(more.operands);
  }
  ALLOT_ASSIGN(AdText edits, job_attributes(arguments, read_clocks().wall));
  ALLOT_ASSIGN(AdText named, parse_job_edits(words));
  named.merge(edits);
  if (named.empty()) return fail("say what to change, as in: allot qedit 12.0 --time 2:00:00");
  return act_on(arguments, targets, {.action = JobAction::edit, .edits = std::move(named)},
                {"qedit", "Changed", "about to leave the queue"});
}

}  // namespace

Command remove_command() {
  return {
      .name = "rm",
      .summary = "Remove jobs",
      .usage = "[options] ID|USER...\n[options] --all",
      .syntax = Syntax::condor,
      .options = {kAllMine, kWhere, kReason},
      .notes =
          "A running job is sent its kill signal, and SIGKILL after KillWait. Its tokens are free once it is gone.",
      .examples = "allot rm 12 14.3\nallot rm --all --constraint 'JobStatus == 5'",
      .run =
          [](const Arguments& given) {
            return act_on(given, given.operands, {.action = JobAction::remove},
                          {"rm", "Removed", "already on the way out"});
          },
  };
}

Command hold_command() {
  return {
      .name = "hold",
      .summary = "Keep jobs from running until they are released",
      .usage = "[options] ID|USER...\n[options] --all",
      .syntax = Syntax::condor,
      .options = {kAllMine, kWhere, kReason},
      .notes = "A running job is stopped, and starts afresh once it is released.",
      .examples = "allot hold 12 --reason 'wrong input'\nallot hold --all --constraint 'JobStatus == 1'",
      .run =
          [](const Arguments& given) {
            return act_on(given, given.operands, {.action = JobAction::hold},
                          {"hold", "Held", "already held or removed"});
          },
  };
}

Command release_command() {
  return {
      .name = "release",
      .summary = "Let held jobs run",
      .usage = "[options] ID|USER...\n[options] --all",
      .syntax = Syntax::condor,
      .options = {kAllMine, kWhere},
      .examples = "allot release 12",
      .run =
          [](const Arguments& given) {
            return act_on(given, given.operands, {.action = JobAction::release}, {"release", "Released", "not held"});
          },
  };
}

Command edit_command() {
  std::vector<Option> options = job_options();
  options.insert(options.begin(), {kAllMine, kWhere});
  return {
      .name = "qedit",
      .summary = "Change queued jobs",
      .usage = "ID|USER [options] [ATTRIBUTE VALUE...]\n--all [options] [ATTRIBUTE=VALUE...]",
      .syntax = Syntax::gnu_ordered,
      .options = std::move(options),
      .notes =
          "A VALUE is a ClassAd expression, and `undefined` takes the attribute away. The change is checked as a new\n"
          "submission is. A running job keeps its resources and tokens until its next attempt.",
      .examples = "allot qedit 12 --limit matlab:2 --time 4:00:00\nallot qedit 12.3 RequestMemory 4096",
      .run = edit_main,
  };
}

}  // namespace allot::tools::native
