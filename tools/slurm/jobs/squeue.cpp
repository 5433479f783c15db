#include <algorithm>

#include "schema/base/clock.h"
#include "schema/posix/process.h"
#include "schema/posix/users.h"
#include "tools/slurm/commands.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/jobs/job_choice.h"
#include "tools/slurm/jobs/job_json.h"
#include "tools/slurm/jobs/queue_fields.h"
#include "tools/slurm/jobs/task_lines.h"
#include "tools/slurm/jobs/waiting_jobs.h"

namespace allot::tools::slurm {
namespace {

Result<Layout> queue_layout(const Arguments& arguments, const std::vector<FieldLabel>& labels) {
  if (const auto format = arguments.value("format")) return percent_layout(*format, labels);
  if (const auto format = arguments.value("Format")) return named_layout(*format, labels);
  if (arguments.has("steps")) return percent_layout("%.15i %.8j %.9P %.8u %.9M %N", labels);
  if (arguments.has("only-job-state")) return percent_layout("%.18i %.2t", labels);
  if (arguments.has("start")) return percent_layout("%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R", labels);
  if (arguments.has("long")) return percent_layout("%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R", labels);
  if (const auto format = posix::environment_value("SQUEUE_FORMAT")) return percent_layout(*format, labels);
  if (const auto format = posix::environment_value("SQUEUE_FORMAT2")) return named_layout(*format, labels);
  return percent_layout("%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R", labels);
}

Status list_steps(Client& client, const Arguments& arguments, const JobChoice& choice) {
  const std::vector<FieldLabel> labels = labels_of(step_fields());
  ALLOT_ASSIGN(const Layout layout, queue_layout(arguments, labels));
  ALLOT_ASSIGN(const std::vector<SortKey> keys, parse_sort_keys(arguments.value("sort").value_or("P,i"), labels));
  ALLOT_ASSIGN(const std::vector<JobRow> jobs, fetch_rows(client, choice, {.queued = true, .with_steps = true}));
  std::vector<StepRow> rows = running_steps(jobs);
  std::erase_if(rows, [&](const StepRow& row) { return !choice.takes(*row.job, row.step.number); });
  sort_rows(rows, step_fields(), keys);
  print_rows(layout, step_fields(), rows, arguments);
  return {};
}

// Whether a field with one of the letters is shown or sorted by.
bool uses_any(std::string_view letters, const Layout& layout, const std::vector<SortKey>& keys) {
  const auto named = [&](const auto& use) {
    return letters.find(queue_fields()[use.field].label.letter) != letters.npos;
  };
  return std::any_of(layout.columns.begin(), layout.columns.end(), named) ||
         std::any_of(keys.begin(), keys.end(), named);
}

std::vector<JobRow> one_row_each(std::vector<JobRow> rows) {
  std::vector<JobRow> tasks;
  for (JobRow& row : rows) {
    row.bracketed = false;
    for (const ProcRange& range : std::exchange(row.procs, {})) {
      for (int64_t i = 0; i < range.count; ++i) tasks.emplace_back(row).procs = {{range.first + i * range.step, 1, 1}};
    }
  }
  return tasks;
}

// A job that waits in several partitions gets a line in each.
std::vector<JobRow> one_row_per_partition(const std::vector<JobRow>& rows, const std::vector<std::string>& wanted) {
  std::vector<JobRow> split;
  for (const JobRow& row : rows) {
    for (const std::string& partition : split_list(row.partition())) {
      if (!passes(wanted, partition)) continue;
      auto own = std::make_shared<classad::Ad>();
      own->set_parent(row.ad);
      own->set(attr::kPartition, partition);
      split.emplace_back(row).ad = std::move(own);
    }
  }
  return split;
}

// As in Slurm, one job that is not known is an error, where one that has lately ended is an empty list.
Status check_job_is_known(Client& client, const JobChoice& choice, WallTime since) {
  if (choice.named.size() != 1) return {};
  ALLOT_ASSIGN(const std::vector<JobRow> rows,
               fetch_rows(client, {choice.named}, {.queued = true, .ended = true, .limit = 1, .ended_since = since}));
  if (rows.empty()) return unknown_job();
  return {};
}

Status list_queue(Client& client, const Arguments& arguments, JobChoice choice) {
  const std::vector<Field<JobRow>>& fields = queue_fields();
  const std::vector<FieldLabel> labels = labels_of(fields);
  const bool start = arguments.has("start");
  ALLOT_ASSIGN(const Layout layout, queue_layout(arguments, labels));
  ALLOT_ASSIGN(
      const std::vector<SortKey> keys,
      parse_sort_keys(option_or_variable(arguments, "sort", "SQUEUE_SORT").value_or(start ? "S" : "P,t,-p"), labels));
  ALLOT_ASSIGN(
      const std::vector<const JobState*> states,
      parse_states(split_list(option_or_variable(arguments, "states", "SQUEUE_STATES").value_or(start ? "PD" : ""))));
  choice.require_states(states);
  const WallTime since = read_clocks().wall - kRecentlyEnded;
  const bool ended = std::any_of(states.begin(), states.end(), [](const JobState* state) { return state->ended; });
  const ShownText line = [&](const JobRow& row) { return layout.line(fields, row); };
  ALLOT_ASSIGN(std::vector<JobRow> rows,
               fetch_rows(client, choice, {.queued = true, .ended = ended, .ended_since = since},
                          arguments.has("json") ? own_attributes_of : line));
  if (states.empty()) std::erase_if(rows, [](const JobRow& row) { return row.state->ended; });
  if (rows.empty()) ALLOT_TRY(check_job_is_known(client, choice, since));
  for (JobRow& row : rows) row.sizes_in_mib = arguments.has("noconvert");
  if (arguments.has("priority")) rows = one_row_per_partition(rows, listed(arguments, "partition"));
  if (arguments.has("json")) {
    if (arguments.has("only-job-state")) return print_states_json(one_row_each(std::move(rows)));
    add_priorities(client, rows);
    return print_queue_json(arguments.has("array") ? one_row_each(std::move(rows)) : std::move(rows));
  }
  if (uses_any("pQ", layout, rows.size() > 1 ? keys : std::vector<SortKey>{})) add_priorities(client, rows);
  if (uses_any("Se", layout, keys)) add_expected_starts(client, rows, arguments.has("array"));

  const bool each_task = arguments.has("array");
  if (each_task && uses_any("iAK", {}, keys)) rows = one_row_each(std::move(rows));
  sort_rows(rows, fields, keys);
  if (!arguments.has("noheader")) write_out(layout.heading());
  for (JobRow& row : rows) {
    if (each_task && row.bracketed) {
      print_task_lines(layout, fields, row, row);
    } else {
      write_out(layout.line(fields, row));
    }
  }
  return {};
}

Result<int> run_squeue(const Arguments& typed) {
  const Arguments arguments = with_variables(typed, {{"account", "SQUEUE_ACCOUNT"},
                                                     {"array", "SQUEUE_ARRAY"},
                                                     {"licenses", "SQUEUE_LICENSES"},
                                                     {"name", "SQUEUE_NAMES"},
                                                     {"partition", "SQUEUE_PARTITION"},
                                                     {"priority", "SQUEUE_PRIORITY"},
                                                     {"qos", "SQUEUE_QOS"},
                                                     {"user", "SQUEUE_USERS"}});
  if (arguments.has("json") && arguments.has("steps")) return fail("--json does not list steps; `sacct --json` does");
  if (!arguments.operands.empty() && !arguments.has("jobs") && !arguments.has("steps"))
    return fail("Unrecognized option: {}. Jobs are chosen with -j", arguments.operands[0]);
  const std::vector<std::string> ids = {join(arguments.values("jobs")), join(arguments.values("steps")),
                                        join(arguments.operands)};
  ALLOT_ASSIGN(JobChoice choice, JobChoice::from(arguments, ids));
  if (arguments.has("notme")) choice.conditions.push_back("Owner =!= " + classad::quote(posix::current_user().name));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_TRY(print_repeatedly(arguments, [&] {
    return arguments.has("steps") ? list_steps(client, arguments, choice) : list_queue(client, arguments, choice);
  }));
  return 0;
}

}  // namespace

Command squeue_command() {
  return {.name = "squeue",
          .summary = "List waiting and running jobs, as Slurm's squeue does",
          .usage = "[options]",
          .options = with_json_options(
              {{"account", 'A', Takes::value, "LIST", "only jobs of these accounts"},
               {"all", 'a'},
               {"array", 'r', Takes::nothing, "", "one line for each task of an array"},
               {"format", 'o', Takes::value, "FORMAT", "columns by letter, as in '%.10i %9P %j'; or %all"},
               {"Format", 'O', Takes::value, "LIST", "columns by name, as in JobID:10,Name,State"},
               {"iterate", 'i', Takes::value, "SECONDS", "list again and again"},
               {"jobs", 'j', Takes::optional_value, "LIST", "only these jobs"},
               {"licenses", 'L', Takes::value, "LIST", "only jobs that ask for one of these"},
               {"local"},
               {"long", 'l', Takes::nothing, "", "add the time limit"},
               {"me", 0, Takes::nothing, "", "only your own jobs"},
               {"name", 'n', Takes::value, "LIST", "only jobs of these names"},
               {"noconvert", 0, Takes::nothing, "", "show sizes in MiB"},
               {"nodelist|nodes", 'w', Takes::value, "NODES", "only jobs on these machines"},
               {"noheader", 'h', Takes::nothing, "", "print no heading"},
               {"notme", 0, Takes::nothing, "", "only other users' jobs"},
               {"only-job-state", 0, Takes::nothing, "", "only each job's id and state"},
               {"partition", 'p', Takes::value, "LIST", "only jobs in these partitions"},
               {"priority", 'P', Takes::nothing, "", "a line for each partition that a job waits in"},
               {"qos", 'q', Takes::value, "LIST", "only jobs with these QoS"},
               {"reservation", 'R', Takes::value, "NAME", "only jobs in this reservation"},
               {"sort", 'S', Takes::value, "KEYS", "letters of --format, each perhaps after a -"},
               {"start", 0, Takes::nothing, "", "when waiting jobs are expected to start"},
               {"states", 't', Takes::value, "LIST", "PD, R, CD, F and so on, or all"},
               {"steps", 's', Takes::optional_value, "LIST", "list steps in place of jobs"},
               {"user|users", 'u', Takes::value, "LIST", "only jobs of these users"},
               {"expand-patterns"},
               {"federation"},
               {"hide"},
               {"sibling"},
               {"verbose", 'v'}}),
          .notes = "--states also reaches jobs that ended in the last five minutes. `allot why JOB` explains a reason.",
          .examples = "squeue --me\nsqueue -t PD --start\nsqueue -h -r -o '%i %T %r'",
          .run = as_slurm<run_squeue>};
}

}  // namespace allot::tools::slurm
