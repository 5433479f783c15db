// condor_qedit and condor_prio. Their values may be negative, so they read their own words.
#include <algorithm>
#include <map>

#include "schema/classad/old_syntax.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/posix/users.h"
#include "tools/client/job_listing.h"
#include "tools/condor/commands.h"

namespace allot::tools::condor {
namespace {

bool abbreviates(std::string_view word, std::string_view option) {
  if (word.starts_with("--")) word.remove_prefix(1);
  return word.size() > 1 && istarts_with(option, word);
}

Result<int64_t> edit_jobs(Client& client, const JobFilter& filter, AdText edits) {
  ALLOT_ASSIGN(const Acted acted,
               client.call<Acted>(ActOnJobs{.filter = filter, .action = JobAction::edit, .edits = std::move(edits)}));
  if (acted.changed > 0) return acted.changed;
  if (acted.denied > 0) return fail("permission denied: only a job's owner or an admin may edit it");
  return fail("{}",
              acted.wrong_state > 0 ? "the job is ending, and can no longer be edited" : "no job in the queue matches");
}

Result<int> status_for_missing(const std::vector<std::string>& missing) {
  if (missing.empty()) return 0;
  return fail("not in the queue: {}", join(missing, ", "));
}

// ATTRIBUTE VALUE or ATTRIBUTE=VALUE, any number of times.
Result<AdText> read_edits(std::span<const std::string> words) {
  AdText edits;
  for (size_t i = 0; i < words.size(); ++i) {
    const size_t equals = words[i].find('=');
    const std::string name(trim(std::string_view(words[i]).substr(0, equals)));
    if (!classad::is_attribute_name(name)) return fail("'{}' is not an attribute's name", printable(name));
    if (equals == std::string::npos && i + 1 == words.size()) return fail("{} needs a value after it", name);
    const std::string value = equals == std::string::npos ? words[++i] : words[i].substr(equals + 1);
    const Result<classad::Expr> expr = classad::parse_typed(value);
    if (!expr) return fail("the value of {}: {}; a string is written '\"text\"'", name, expr.error().message);
    if (classad::is_attribute_name(value))
      warn(fmt::format("{0} is read as an attribute's name; for a string, write '\"{0}\"'", value));
    edits[name] = expr->unparse();
  }
  if (edits.empty()) return fail("name the jobs, then an attribute and its value");
  return edits;
}

Result<int> run_qedit(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands;
  std::vector<std::string> jobs;
  std::vector<std::string> constraints;
  size_t next = 0;
  for (; next < words.size(); ++next) {
    const std::string& word = words[next];
    if (abbreviates(word, "-help")) return run_command(edit_commands()[0], {"--help"});
    if (abbreviates(word, "-constraint") || abbreviates(word, "-owner")) {
      if (++next == words.size()) return fail("{} needs a value", word);
      (abbreviates(word, "-owner") ? jobs : constraints).push_back(words[next]);
    } else if (word.starts_with('-')) {
      return fail("unknown option '{}'; there are -constraint and -owner", printable(word));
    } else if (next == 0 || parse_job_name(word)) {
      jobs.push_back(word);
    } else {
      break;
    }
  }
  ALLOT_ASSIGN(const AdText edits, read_edits(std::span(words).subspan(next)));
  ALLOT_ASSIGN(const JobFilter filter, job_filter(jobs, constraints));
  ALLOT_ASSIGN(Client client, Client::connect_to_queue());
  ALLOT_ASSIGN(const std::vector<std::string> missing, ids_not_in_queue(client, filter, jobs));
  ALLOT_ASSIGN(const int64_t changed, edit_jobs(client, filter, edits));
  for (const auto& [name, value] : edits) fmt::print("Set attribute \"{}\" for {} matching jobs.\n", name, changed);
  return status_for_missing(missing);
}

Status shift_priorities(Client& client, const JobFilter& filter, int64_t shift) {
  ALLOT_ASSIGN(const std::vector<ListedJobs> listing,
               list_jobs(client, {.filter = filter, .queued = true, .attributes = {"JobPrio"}}));
  if (listing.empty()) return fail("no job in the queue matches");
  std::map<int64_t, JobFilter> by_priority;
  for (const ListedJobs& jobs : listing) {
    by_priority[jobs.ad->get_integer(attr::kJobPrio).value_or(0)].ids.push_back({jobs.cluster, {jobs.procs}});
  }
  for (const auto& [priority, jobs] : by_priority) {
    const int64_t shifted = std::clamp<int64_t>(priority, INT32_MIN, INT32_MAX) + shift;
    ALLOT_TRY(edit_jobs(client, jobs, {{"JobPrio", std::to_string(shifted)}}));
  }
  return {};
}

Result<int> run_prio(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands;
  std::vector<std::string> jobs;
  std::optional<int64_t> amount;
  bool relative = false;
  bool all = false;
  for (size_t i = 0; i < words.size(); ++i) {
    if (abbreviates(words[i], "-help")) return run_command(edit_commands()[1], {"--help"});
    if (abbreviates(words[i], "-all")) {
      all = true;
    } else if (words[i].starts_with('+') || words[i].starts_with('-')) {
      relative = words[i] != "-p" || i + 1 == words.size();
      const std::string& number = relative ? words[i] : words[++i];
      amount = parse_integer(number.substr(number.starts_with('+') ? 1 : 0));
      if (!amount || *amount < INT32_MIN || *amount > INT32_MAX)
        return fail("'{}' is not a priority; give -p N, +N or -N", printable(number));
    } else {
      jobs.push_back(words[i]);
    }
  }
  if (!amount) return fail("give the new priority as -p N, or a change as +N or -N");
  if (all == !jobs.empty()) return fail("name a job, a cluster or a user, or else give -a");
  ALLOT_ASSIGN(const JobFilter filter, job_filter(all ? std::vector{posix::current_user().name} : jobs));
  ALLOT_ASSIGN(Client client, Client::connect_to_queue());
  ALLOT_ASSIGN(const std::vector<std::string> missing, ids_not_in_queue(client, filter, jobs));
  if (relative) ALLOT_TRY(shift_priorities(client, filter, *amount));
  if (!relative) ALLOT_TRY(edit_jobs(client, filter, {{"JobPrio", std::to_string(*amount)}}));
  return status_for_missing(missing);
}

}  // namespace

std::vector<Command> edit_commands() {
  return {
      {
          .name = "condor_qedit",
          .borrowed = true,
          .summary = "Change attributes of queued jobs",
          .usage = "CLUSTER | CLUSTER.PROC | USER  ATTRIBUTE VALUE [ATTRIBUTE VALUE]...\n-constraint EXPR  ATTRIBUTE "
                   "VALUE [ATTRIBUTE VALUE]...",
          .syntax = Syntax::words,
          .notes = "A value is an expression, so a string needs double quotes. A running job keeps what it was "
                   "given\nuntil its next attempt.",
          .examples = "condor_qedit 12.3 RequestMemory 4096\ncondor_qedit 12 ConcurrencyLimits '\"matlab\"'",
          .run = run_qedit,
      },
      {
          .name = "condor_prio",
          .borrowed = true,
          .summary = "Change the order of a user's own jobs",
          .usage = "-p N | +N | -N  CLUSTER | CLUSTER.PROC | USER | -a",
          .syntax = Syntax::words,
          .notes = "-p sets the priority, and +N and -N change it. Higher goes first. -a is all of the caller's jobs.",
          .examples = "condor_prio -p 10 12.3\ncondor_prio -5 12",
          .run = run_prio,
      },
  };
}

}  // namespace allot::tools::condor
