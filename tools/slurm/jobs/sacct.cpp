#include <algorithm>
#include <map>

#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "schema/jobs/argument_list.h"
#include "schema/posix/process.h"
#include "schema/posix/users.h"
#include "tools/slurm/commands.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/jobs/accounting_fields.h"
#include "tools/slurm/jobs/accounting_tests.h"
#include "tools/slurm/jobs/job_choice.h"
#include "tools/slurm/jobs/job_json.h"
#include "tools/slurm/jobs/task_lines.h"

namespace allot::tools::slurm {
namespace {

std::string accounting_format(const Arguments& arguments) {
  std::string format = join(arguments.values("format"));
  if (arguments.has("brief")) format += ",JobID,State,ExitCode";
  if (arguments.has("long")) {
    format +=
        ",JobID,JobIDRaw,JobName,Partition,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,MaxRSSNode,"
        "MaxRSSTask,AveRSS,MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,MinCPUTask,AveCPU,NTasks,"
        "AllocCPUS,Elapsed,State,ExitCode,AveCPUFreq,ReqCPUFreqMin,ReqCPUFreqMax,ReqCPUFreqGov,ReqMem,ConsumedEnergy,"
        "MaxDiskRead,MaxDiskReadNode,MaxDiskReadTask,AveDiskRead,MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,"
        "AveDiskWrite,ReqTRES,AllocTRES,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,"
        "TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutMax,TRESUsageOutMaxNode,"
        "TRESUsageOutMaxTask,TRESUsageOutAve,TRESUsageOutTot";
  }
  if (!format.empty()) return format;
  return posix::environment_value("SACCT_FORMAT").value_or("JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode");
}

struct AccountingWindow {
  std::optional<WallTime> from;
  std::optional<WallTime> until;
  bool from_typed = false;
};

// Jobs that are named are looked for in all of history, and others since midnight.
Result<AccountingWindow> accounting_window(const Arguments& arguments) {
  const WallTime now = read_clocks().wall;
  AccountingWindow window{.from_typed = arguments.has("starttime")};
  if (window.from_typed || !arguments.has("jobs")) {
    ALLOT_ASSIGN(window.from, parse_timestamp(arguments.value("starttime").value_or("today"), now, Bias::past));
  }
  if (const auto end = arguments.value("endtime")) {
    ALLOT_ASSIGN(window.until, parse_timestamp(*end, now, Bias::past));
  }
  if (window.from && window.until && *window.until < *window.from)
    return fail("the start time, {}, is after the end time", format_timestamp(*window.from));
  return window;
}

// With a start time, PENDING and RUNNING mean that the job was so at some moment in the window.
bool was_in_state(const JobRow& job, const JobState& state, const AccountingWindow& window) {
  const int64_t from = window.from ? unix_seconds(*window.from) : 0;
  const int64_t until = window.until ? unix_seconds(*window.until) : INT64_MAX;
  if (window.from_typed && state.code == "R") return job.start().value_or(INT64_MAX) < until;
  if (window.from_typed && state.code == "PD")
    return job.pending() || job.start().value_or(job.end().value_or(0)) > from;
  const bool same = job.state == &state || (state.code == "CA" && job.state->code == "CG");
  return same && job.end().value_or(0) <= until;
}

Result<AccountingStyle> accounting_style(Client& client, const Arguments& arguments, const Layout& layout) {
  AccountingStyle style;
  if (const auto unit = arguments.value("units")) {
    if (unit->size() != 1 || to_upper(*unit).find_first_of("KMGTP") != 0)
      return fail("--units: '{}' is not K, M, G, T or P", *unit);
    style.unit = to_upper(*unit)[0];
  }
  style.unconverted = arguments.has("noconvert") && style.unit == 0;
  if (style.unconverted) style.unit = 'M';
  const auto needs_policy = [](const Column& column) {
    return column.heading == "Cluster" || column.heading.ends_with("TRES");
  };
  if (std::none_of(layout.columns.begin(), layout.columns.end(), needs_policy)) return style;
  ALLOT_ASSIGN(Policy policy, fetch_policy(client));
  style.cluster_name = std::move(policy.settings.cluster_name);
  style.accounting = std::move(policy.settings.accounting);
  return style;
}

void print_accounting(const Layout& layout, const AccountingStyle& style, const JobChoice& choice,
                      std::vector<JobRow>& jobs, const Arguments& arguments) {
  const bool allocations_only = arguments.has("allocations");
  int64_t unmeasured = 0;
  if (!arguments.has("noheader")) write_out(layout.heading());
  for (JobRow& job : jobs) {
    const AccountingRow row{&style, &job};
    if (job.bracketed && arguments.has("array")) {
      print_task_lines(layout, accounting_fields(), row, job);
    } else if (choice.takes(job, std::nullopt)) {
      write_out(layout.line(accounting_fields(), row));
    }
    if (allocations_only) continue;
    for (const StepRecord& step : steps_of(job)) {
      if (!choice.takes(job, step.number)) continue;
      write_out(layout.line(accounting_fields(), AccountingRow{&style, &job, &step}));
      unmeasured += step.figures_left_out ? 1 : 0;
    }
  }
  if (unmeasured > 0)
    warn(fmt::format("{} step(s) show no measured use: their job had too many tasks to keep it, or ran under Slurm",
                     unmeasured));
}

// Prints the scripts, or the variables, that the jobs were submitted with.
Status print_submitted(Client& client, const JobChoice& choice, const Arguments& arguments) {
  const bool script = arguments.has("batch-script");
  if (choice.named.empty()) return fail("--{} needs --jobs", script ? "batch-script" : "env-vars");
  const attr::Name name = script ? attr::kBatchScript : attr::kEnvironment;
  ALLOT_ASSIGN(
      const std::vector<ListedJobs> listing,
      list_jobs(client, {.filter = choice.filter(), .queued = true, .ended = true, .attributes = {std::string(name)}}));
  std::map<int64_t, std::string> texts;
  for (const ListedJobs& jobs : listing) texts.emplace(jobs.cluster, jobs.ad->get_string(name).value_or(""));
  for (auto& [cluster, text] : texts) {
    if (!arguments.has("noheader"))
      fmt::print("{} {}\n{:-<80}\n", script ? "Batch Script for" : "Environment used for", cluster, "");
    if (!script && !text.empty()) {
      ALLOT_ASSIGN(const std::vector<std::string> variables, split_arguments(text));
      text = join(variables, "\n") + '\n';
    }
    write_out(text.empty() ? "NONE\n" : text);
  }
  return {};
}

// Shows the job as it was within the window.
void truncate_to(JobRow& job, const AccountingWindow& window) {
  const int64_t from = window.from ? unix_seconds(*window.from) : 0;
  const int64_t until = std::min(window.until ? unix_seconds(*window.until) : job.now, job.now);
  const bool started = job.start().value_or(INT64_MAX) <= until;
  const int64_t start = started ? std::max(job.start().value_or(0), from) : until;
  const int64_t end = std::max(std::min(job.end().value_or(until), until), started ? start : 0);
  if (job.end().value_or(INT64_MAX) > until)
    job.state = &*std::ranges::find(job_states(), started ? "R" : "PD", &JobState::code);
  if (started) job.cut_start = start;
  job.cut_end = end;
  std::erase_if(job.steps, [&](const StepRecord& step) {
    return unix_seconds(step.started) > until || (step.ended && unix_seconds(*step.ended) < from);
  });
  for (StepRecord& step : job.steps) {
    step.started = std::max(step.started, from_unix_seconds(from));
    if (step.ended && unix_seconds(*step.ended) > until) step.ended.reset();
  }
}

Result<int> run_sacct(const Arguments& arguments) {
  const std::vector<FieldLabel> labels = labels_of(accounting_fields());
  if (arguments.has("helpformat")) {
    write_out(field_names(labels));
    return 0;
  }
  if (!arguments.operands.empty()) return fail("Unknown argument: {}. Jobs are chosen with -j", arguments.operands[0]);
  ALLOT_ASSIGN(const Layout layout, ruled_layout(accounting_format(arguments), labels, arguments));
  ALLOT_ASSIGN(const AccountingWindow window, accounting_window(arguments));
  ALLOT_ASSIGN(const std::vector<const JobState*> states, parse_states(listed(arguments, "state")));
  ALLOT_ASSIGN(const std::vector<RowTest> tests, accounting_tests(arguments));
  ALLOT_ASSIGN(JobChoice choice, JobChoice::from(arguments, arguments.values("jobs")));
  if (arguments.has("jobs") && choice.named.empty()) return fail("--jobs names no job");
  if (arguments.has("allusers")) choice.users.clear();
  if (!arguments.has("allusers") && choice.users.empty() && choice.named.empty() && getuid() != 0)
    choice.users = {posix::current_user().name};
  if (window.until) choice.conditions.push_back(fmt::format("QDate <= {}", unix_seconds(*window.until)));

  ALLOT_ASSIGN(Client client, Client::connect());
  if (arguments.has("batch-script") || arguments.has("env-vars")) {
    ALLOT_TRY(print_submitted(client, choice, arguments));
    return 0;
  }
  ALLOT_ASSIGN(const AccountingStyle style, accounting_style(client, arguments, layout));
  const ListJobs request{.queued = true,
                         .ended = true,
                         .ended_since = window.from,
                         .with_steps = true,
                         .earlier_attempts = arguments.has("duplicates")};
  const ShownText line = [&](const JobRow& job) {
    return layout.line(accounting_fields(), AccountingRow{&style, &job});
  };
  ALLOT_ASSIGN(std::vector<JobRow> jobs,
               fetch_rows(client, choice, request, arguments.has("json") ? own_attributes_of : line));
  std::erase_if(jobs, [&](const JobRow& job) {
    if (!std::ranges::all_of(tests, [&](const RowTest& test) { return test(job); })) return true;
    return !states.empty() && std::none_of(states.begin(), states.end(),
                                           [&](const JobState* state) { return was_in_state(job, *state, window); });
  });
  for (JobRow& job : jobs) {
    if (arguments.has("truncate")) truncate_to(job, window);
  }
  if (arguments.has("json")) {
    ALLOT_TRY(print_accounting_json(client, jobs, !arguments.has("allocations")));
    return 0;
  }
  print_accounting(layout, style, choice, jobs, arguments);
  return 0;
}

}  // namespace

Command sacct_command() {
  return {.name = "sacct",
          .summary = "List past and present jobs and their steps, as Slurm's sacct does",
          .usage = "[options]",
          .options = with_ruled_options(with_json_options(
              {{"account|accounts", 'A', Takes::value, "LIST", "only jobs of these accounts"},
               {"allclusters", 'L'},
               {"allocations", 'X', Takes::nothing, "", "leave out the steps"},
               {"allusers", 'a', Takes::nothing, "", "everyone's jobs"},
               {"array", 0, Takes::nothing, "", "one line for each task that waits"},
               {"batch-script", 'B', Takes::nothing, "", "print the scripts of the --jobs"},
               {"brief", 'b', Takes::nothing, "", "only the id, state and exit code"},
               {"constraints", 'C', Takes::value, "LIST", "only jobs with these constraints"},
               {"delimiter", 0, Takes::value, "TEXT", "in place of the | of -p and -P"},
               {"duplicates", 'D', Takes::nothing, "", "also attempts that were requeued"},
               {"endtime", 'E', Takes::value, "TIME", "only jobs submitted by then"},
               {"env-vars", 0, Takes::nothing, "", "print the variables of the --jobs"},
               {"format|fields", 'o', Takes::value, "LIST", "columns, as in JobID,State%20"},
               {"group|gid", 'g', Takes::value, "LIST", "only jobs of these Unix groups"},
               {"helpformat", 'e', Takes::nothing, "", "list the columns"},
               {"jobs", 'j', Takes::value, "LIST", "only these jobs or steps, however old"},
               {"local"},
               {"long", 'l', Takes::nothing, "", "add all that was measured"},
               {"name", 0, Takes::value, "LIST", "only jobs of these names"},
               {"ncpus", 'I', Takes::value, "N[-M]", "only jobs with so many CPUs"},
               {"nnodes", 'i', Takes::value, "N[-M]", "only jobs on so many machines"},
               {"noconvert", 0, Takes::nothing, "", "requests in MiB, and measured sizes in bytes"},
               {"nodelist", 'N', Takes::value, "NODES", "only jobs on these machines"},
               {"partition", 'r', Takes::value, "LIST", "only jobs in these partitions"},
               {"qos", 'q', Takes::value, "LIST", "only jobs with these QoS"},
               {"reason", 'R', Takes::value, "LIST", "only jobs that wait for these reasons"},
               {"starttime", 'S', Takes::value, "TIME", "jobs since then; else since midnight"},
               {"state", 's', Takes::value, "LIST", "only jobs in these states"},
               {"timelimit-max", 'K', Takes::value, "TIME", "only jobs with at most this time limit"},
               {"timelimit-min", 'k', Takes::value, "TIME", "only jobs with this limit; with -K, at least"},
               {"truncate", 'T', Takes::nothing, "", "cut each job's times to -S and -E"},
               {"units", 0, Takes::value, "K|M|G|T|P", "show sizes in this unit"},
               {"user|uid", 'u', Takes::value, "LIST", "only jobs of these users"},
               {"wckey|wckeys", 'W', Takes::value, "LIST", "only jobs with these labels"},
               {"associations", 'x', Takes::value},
               {"completion", 'c'},
               {"expand-patterns"},
               {"federation"},
               {"file", 'f', Takes::value},
               {"flags", 'F', Takes::value},
               {"use-local-uid"},
               {"verbose", 'v'},
               {"whole-hetjob", 0, Takes::optional_value}})),
          .examples = "sacct -j 7 -o JobID,State,Elapsed,MaxRSS\nsacct -a -X -P -S now-7days -s FAILED",
          .run = as_slurm<run_sacct>};
}

}  // namespace allot::tools::slurm
