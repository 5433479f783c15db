#include "tools/slurm/jobs/job_choice.h"

#include <algorithm>

#include "schema/base/host_list.h"
#include "schema/jobs/job_id.h"
#include "schema/posix/users.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/machine_view.h"
#include "tools/slurm/spelling.h"

namespace allot::tools::slurm {
namespace {

struct ListFilter {
  std::string_view option;
  std::string_view expression;
  bool in_any_case = false;
};

constexpr ListFilter kListFilters[] = {
    {"account", attr::kAccount, true},
    {"qos", attr::kQos, true},
    {"reservation", "ifThenElse(isUndefined(MagneticReservation), Reservation, MagneticReservation)"},
    {"wckey", attr::kWcKey}};

// One function call, however long the list: a chain of || would be as deep as the list is long.
std::string shares_an_item(std::string_view expression, const std::vector<std::string>& items) {
  return fmt::format("stringListsIntersect({}, {}, \",\") =?= true", expression, classad::quote(join(items)));
}

// A number is a uid, unless it is some user's name.
std::string user_name(const std::string& word) {
  const auto uid = parse_integer(word);
  if (!uid || *uid < 0 || posix::find_user(word)) return word;
  return posix::user_with_id(static_cast<uint32_t>(*uid), 0).name;
}

}  // namespace

Result<JobChoice> JobChoice::from(const Arguments& arguments, const std::vector<std::string>& ids) {
  JobChoice choice;
  ALLOT_ASSIGN(choice.named, parse_job_names(ids));
  for (const std::string& word : listed(arguments, "user")) choice.users.push_back(user_name(word));
  if (arguments.has("me")) choice.users.push_back(posix::current_user().name);
  // An unset variable in a script must not widen the choice to every job.
  for (const GivenOption& given : arguments.options) {
    const std::vector<std::string> filters = {"user",     "name",        "partition", "account", "qos",
                                              "nodelist", "reservation", "wckey",     "licenses"};
    if (contains(filters, given.name) && split_list(join(given.values)).empty())
      choice.conditions.emplace_back("false");
  }
  choice.require_names(listed(arguments, "name"));
  for (const auto& [option, expression, in_any_case] : kListFilters) {
    if (!arguments.has(option)) continue;
    const std::vector<std::string> items = listed(arguments, option);
    choice.conditions.push_back(in_any_case
                                    ? shares_an_item(fmt::format("toLower({})", expression), {to_lower(join(items))})
                                    : shares_an_item(expression, items));
  }
  if (arguments.has("partition")) {
    const std::string partition = fmt::format(
        "ifThenElse(Partition =?= undefined || Partition =?= \"\", {}, Partition)", classad::quote(kImplicitPartition));
    choice.conditions.push_back(shares_an_item(partition, listed(arguments, "partition")));
  }
  if (arguments.has("nodelist")) {
    ALLOT_ASSIGN(const std::vector<std::string> nodes, expand_host_list(join(arguments.values("nodelist"))));
    choice.conditions.push_back("JobStatus != 1 && JobStatus != 5 && " + shares_an_item(attr::kAllocNodes, nodes));
  }
  if (arguments.has("licenses")) {
    choice.conditions.push_back(fmt::format("stringListsIntersect(toLower(ConcurrencyLimits), {}, \",:| \") =?= true",
                                            classad::quote(to_lower(join(listed(arguments, "licenses"))))));
  }
  return choice;
}

void JobChoice::require_names(const std::vector<std::string>& names) {
  if (names.empty()) return;
  std::vector<std::string> quoted;
  quoted.reserve(names.size());
  for (const std::string& name : names) quoted.push_back(classad::quote(name));
  conditions.push_back(fmt::format(
      "identicalMember(ifThenElse(isUndefined(JobBatchName), split(Cmd, \"/\")[size(split(Cmd, \"/\")) - 1], "
      "JobBatchName), {{{}}}) =?= true",
      join(quoted)));
}

void JobChoice::require_states(const std::vector<const JobState*>& states) {
  std::vector<std::string> any;
  any.reserve(states.size());
  for (const JobState* state : states) any.push_back(fmt::format("({})", state->constraint));
  if (!any.empty()) conditions.push_back(join(any, " || "));
}

JobFilter JobChoice::filter() const {
  JobFilter filter;
  std::vector<std::string> all = conditions;
  for (const NamedJob& job : named) filter.ids.push_back(job.jobs);
  // The daemon takes jobs that have one of the ids or one of the users, where Slurm wants both.
  if (named.empty()) filter.users = users;
  if (!named.empty() && !users.empty()) all.push_back(shares_an_item(attr::kOwner, users));
  if (!all.empty()) filter.constraint = fmt::format("({})", join(all, ") && ("));
  return filter;
}

bool JobChoice::takes(const JobRow& job, std::optional<int32_t> step) const {
  return named.empty() || std::any_of(named.begin(), named.end(), [&](const NamedJob& name) {
           const bool names_task =
               name.jobs.cluster >= kFirstTaskId && job.raw_id() == std::to_string(name.jobs.cluster);
           return (name.jobs.cluster == job.cluster || names_task) && (!name.step || name.step == step);
         });
}

Result<std::vector<const JobState*>> parse_states(const std::vector<std::string>& words) {
  std::vector<const JobState*> states;
  for (const std::string& word : words) {
    std::vector<std::string> names;
    bool known = false;
    for (const JobState& state : job_states()) {
      names.emplace_back(state.name);
      if (!iequals(word, "all") && !iequals(word, state.name) && !iequals(word, state.code)) continue;
      known = true;
      if (std::find(states.begin(), states.end(), &state) == states.end()) states.push_back(&state);
    }
    if (!known) return fail("Invalid job state specified: {}{}", word, suggestion(to_upper(word), names));
  }
  return states;
}

Result<std::vector<JobRow>> fetch_rows(Client& client, const JobChoice& choice, ListJobs request,
                                       const ShownText& shown) {
  request.filter = choice.filter();
  request.attributes = row_attributes();
  ALLOT_ASSIGN(std::vector<ListedJobs> listing, list_jobs(client, request));
  std::vector<JobRow> rows = rows_of(std::move(listing), unix_now(), shown);
  const auto names_tasks = [](const NamedJob& job) {
    return !job.jobs.procs.empty() || job.jobs.cluster >= kFirstTaskId;
  };
  if (std::none_of(choice.named.begin(), choice.named.end(), names_tasks)) return rows;
  for (JobRow& row : rows) row.bracketed = row.bracketed && count_indexes(row.procs) > 1;
  return rows;
}

}  // namespace allot::tools::slurm
