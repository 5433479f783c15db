#include "tools/slurm/control/job_changes.h"

#include <algorithm>
#include <map>

#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "schema/posix/users.h"
#include "tools/slurm/control/licence_changes.h"
#include "tools/slurm/jobs/job_choice.h"
#include "tools/slurm/submit/gres_options.h"
#include "tools/slurm/submit/job_options.h"
#include "tools/slurm/submit/option_values.h"

namespace allot::tools::slurm {
namespace {

// Most of what can be changed is what an option of sbatch sets.
struct JobKey {
  std::string_view names;
  std::string_view option;
  attr::Name cleared;  // by an empty value
};

constexpr JobKey kJobKeys[] = {
    {"Account", "account", attr::kAccount},
    {"AdminComment", "", attr::kAdminComment},
    {"BurstBuffer", "bb", attr::kBurstBufferSize},
    {"Comment", "comment", attr::kComment},
    {"Contiguous"},
    {"CPUsPerTask", "cpus-per-task"},
    {"Deadline", "deadline", attr::kPeriodicRemove},
    {"Dependency", "dependency", attr::kDependency},
    {"ExcNodeList", "exclude", attr::kExcludedNodes},
    {"Extra", "extra", attr::kExtra},
    {"Features", "constraint", attr::kFeatures},
    {"Gres TresPerNode", "gres", attr::kGres},
    {"JobName Name", "job-name", attr::kJobBatchName},
    {"Licenses", "licenses", attr::kConcurrencyLimits},
    {"MailType", "mail-type", attr::kMailEvents},
    {"MailUser", "mail-user", attr::kMailUser},
    {"MinCPUsNode", "mincpus"},
    {"MinMemoryCPU", "mem-per-cpu"},
    {"MinMemoryNode", "mem"},
    {"MinTmpDiskNode", "tmp", attr::kRequestDisk},
    {"Nice", "nice", attr::kNice},
    {"NumNodes ReqNodes", "nodes"},
    {"NumTasks ReqProcs", "ntasks"},
    {"Partition", "partition"},
    {"Priority", "priority", attr::kFixedPriority},
    {"QOS", "qos", attr::kQos},
    {"ReqNodeList", "nodelist", attr::kRequiredNodes},
    {"ReservationName Reservation", "reservation", attr::kReservation},
    {"StartTime EligibleTime", "begin", attr::kDeferralTime},
    {"StdErr", "error", attr::kErr},
    {"StdIn", "input", attr::kIn},
    {"StdOut", "output"},
    {"TasksPerNode", "ntasks-per-node"},
    {"Template", "template", attr::kJobTemplate},
    {"TimeLimit", "time"},
    {"WCKey", "wckey", attr::kWcKey},
    {"WorkDir", "chdir"},
    {"ArrayTaskThrottle", "", attr::kMaxRunning},
    {"EndTime"},
    {"OverSubscribe Shared"},
    {"NumCPUs"},
    {"Requeue"},
};

Result<const JobKey*> find_job_key(std::string_view typed) {
  std::vector<std::string> known;
  std::vector<const JobKey*> longer;
  for (const JobKey& key : kJobKeys) {
    for (std::string& name : split_list(key.names)) {
      if (iequals(name, typed)) return &key;
      if (abbreviates(typed, name, 3) && (longer.empty() || longer.back() != &key)) longer.push_back(&key);
      known.push_back(std::move(name));
    }
  }
  if (longer.size() == 1) return longer[0];
  return fail("Update of this parameter is not supported: {}{}", typed, suggestion(typed, known));
}

// TimeLimit+=10 and TimeLimit=+10 add to the present limit, and their kin take from it.
Result<Assignment> with_absolute_time(const JobRow& job, Assignment word) {
  char sign = word.key.back();
  if (sign == '+' || sign == '-') {
    word.key.pop_back();
  } else if (abbreviates(word.key, "TimeLimit", 3) && word.value.find_first_of("+-") == 0 && word.value != "-1") {
    sign = word.value[0];
    word.value.erase(0, 1);
  } else {
    return word;
  }
  if (!abbreviates(word.key, "TimeLimit", 3)) return fail("only TimeLimit takes {}=", sign);
  ALLOT_ASSIGN(const Seconds change, parse_duration(word.value, BareTime::minutes));
  const std::optional<int64_t> limit = job.number(attr::kTimeLimit);
  if (!limit) return fail("job {} has no time limit to change", job.id());
  const Seconds changed = Seconds{*limit} + (sign == '+' ? change : -change);
  if (changed <= Seconds{0}) return fail("that would leave job {} no time", job.id());
  return Assignment{word.key, format_duration(changed)};
}

// A job that release 0.1.0 submitted has no such attribute.
bool overcommits(const JobRow& job) {
  const std::optional<int64_t> cpus = job.number(attr::kRequestCpus);
  return job.ad->get(attr::kOvercommit).is_true() ||
         (cpus && !job.number(attr::kMaxNodes) &&
          *cpus < job.tasks() / std::max<int64_t>(job.number(attr::kNumNodes).value_or(1), 1));
}

Status read_job_word(JobRequest& request, const JobRow& job, const JobKey& key, const std::string& value) {
  if (value.empty() && !key.cleared.empty()) return {};
  if (value.empty() && key.option == "output") {
    request.ad.set(attr::kOut, job.in_array ? "slurm-%A_%a.out" : "slurm-%j.out");
    return {};
  }
  if (value.empty()) return fail("it needs a value");
  if (!key.option.empty()) return apply_options(request, {{{key.option, {value}}, ""}});
  if (key.names == "AdminComment") {
    request.ad.set(attr::kAdminComment, value);
  } else if (key.names == "EndTime") {
    ALLOT_ASSIGN(const WallTime end, parse_timestamp(value, read_clocks().wall));
    if (!job.running() || unix_seconds(end) <= job.now) return fail("it must be a time to come, of a job that runs");
    request.ad.set(attr::kTimeLimit, unix_seconds(end) - job.start().value_or(job.now));
  } else if (key.names == "OverSubscribe Shared") {
    const std::optional<bool> shares = parse_boolean(value);
    if (!shares) return fail("'{}' is neither yes nor no", value);
    request.ad.set(attr::kExclusive, !*shares);
  } else if (key.names == attr::kRequeue || key.names == attr::kContiguous) {
    const std::optional<bool> is_on = parse_boolean(value);
    if (!is_on) return fail("'{}' is neither 0 nor 1", value);
    request.ad.set(key.names, *is_on);
  } else if (key.names == "NumCPUs") {
    ALLOT_ASSIGN(const int64_t cpus, parse_count(value));
    const int64_t machines = request.shape.min_nodes.value_or(job.number(attr::kNumNodes).value_or(1));
    // With --overcommit, each machine has the CPUs of one task.
    const int64_t tasks = overcommits(job) ? machines : request.shape.tasks.value_or(job.tasks());
    if (cpus < tasks && overcommits(job))
      return fail("the job has {} nodes, so it needs at least that many CPUs; lower NumNodes first", machines);
    if (cpus < tasks)
      return fail("the job has {} tasks, so it needs at least that many CPUs; lower NumTasks first", tasks);
    if (!request.shape.cpus_per_task && tasks * job.number(attr::kCpusPerTask).value_or(1) > cpus)
      request.shape.cpus_per_task = cpus / tasks;
    const bool is_uneven = job.number(attr::kMaxNodes) && job.number(attr::kNumTasks);
    if (is_uneven && cpus % tasks == 0) {
      request.shape.cpus_per_task = cpus / tasks;
    } else {
      request.shape.min_cpus = (cpus + machines - 1) / machines;
    }
  } else if (value == "0") {
    request.ad.set(attr::kMaxRunning, classad::Value{});
  } else {
    ALLOT_ASSIGN(const int64_t at_once, parse_count(value));
    request.ad.set(attr::kMaxRunning, at_once);
  }
  return {};
}

// What the job asked for in proportion to its GPUs or tasks stays, unless the edit gives that size itself.
Status keep_proportions(classad::Ad& edits, const JobRow& job, JobShape& shape) {
  const auto keeps = [&](attr::Name name, bool replaced) {
    if (replaced && (job.number(name) || !job.text(name).empty())) edits.set(name, classad::Value{});
    return !replaced;
  };
  if (keeps(attr::kCpusPerGpu, shape.cpus_per_task || shape.min_cpus))
    shape.cpus_per_gpu = job.number(attr::kCpusPerGpu);
  if (keeps(attr::kMemoryPerGpu, shape.memory || shape.memory_per_cpu))
    shape.memory_per_gpu = job.number(attr::kMemoryPerGpu);
  const bool new_gres = edits.contains(attr::kGres);
  if (keeps(attr::kGpusPerJob, new_gres)) {
    ALLOT_ASSIGN(shape.gpus, parse_gres(job.text(attr::kGpusPerJob)));
  }
  if (keeps(attr::kGpusPerTask, new_gres)) {
    ALLOT_ASSIGN(shape.gpus_per_task, parse_gres(job.text(attr::kGpusPerTask)));
  }
  // With neither tasks nor GPUs to deal, it has as many machines as it had at the least.
  if (new_gres && job.number(attr::kMaxNodes) == 0 && !job.number(attr::kNumTasks))
    edits.set(attr::kMaxNodes, classad::Value{});
  if (new_gres) return {};
  ALLOT_ASSIGN(shape.gres, parse_gres(job.text(attr::kGres)));
  if (!shape.gpus.empty() || !shape.gpus_per_task.empty()) std::erase_if(shape.gres, is_gpu);
  return {};
}

// An uneven job stays so while its sizes leave a choice, and a job that is given a range of machines becomes one.
Status write_new_share(classad::Ad& edits, const JobRow& job, JobShape shape) {
  const std::optional<int64_t> most = job.number(attr::kMaxNodes);
  const bool is_range = shape.max_nodes > shape.min_nodes;
  if (!shape.min_nodes) {
    shape.min_nodes = job.number(attr::kNumNodes).value_or(1);
    if (most > 0) shape.max_nodes = most;
  }
  if (most && !shape.tasks_per_node) {
    shape.tasks_per_node = job.number(attr::kTasksPerNode);
  } else if (most && !shape.tasks && shape.tasks_per_node <= job.number(attr::kNumTasks)) {
    shape.tasks = job.number(attr::kNumTasks);
  }
  if ((most || is_range) && write_uneven_share(edits, shape)) return {};
  ALLOT_ASSIGN(const MachineShare share, share_among(shape, most ? fewest_machines(shape) : *shape.min_nodes));
  write_share(edits, shape, share);
  if (most) edits.set(attr::kMaxNodes, classad::Value{});
  return {};
}

// Sizes depend on one another, so a new one is worked out together with those that the job keeps.
Status add_shape_edits(classad::Ad& edits, const JobRow& job, JobShape shape) {
  if (shape.memory || shape.memory_per_cpu) {
    edits.set(attr::kRequestMemory, shape.memory ? classad::Value(*shape.memory) : classad::Value{});
    edits.set(attr::kMemoryPerCpu, shape.memory_per_cpu ? classad::Value(*shape.memory_per_cpu) : classad::Value{});
  }
  if (!shape.gres.empty()) edits.set(attr::kGres, format_gres(shape.gres));
  // As with sbatch -w, a list of machines with no count asks for them all.
  if (!shape.min_nodes && shape.named_nodes > job.number(attr::kNumNodes).value_or(1) &&
      shape.named_nodes <= shape.tasks.value_or(job.number(attr::kNumTasks).value_or(INT64_MAX)))
    shape.min_nodes = shape.named_nodes;
  const bool new_gpus = count_gpus(shape.gres) > 0;
  const bool new_counts =
      shape.min_nodes || shape.tasks || shape.tasks_per_node || shape.cpus_per_task || shape.min_cpus;
  if (!new_counts && !edits.contains(attr::kGres) && !edits.contains(attr::kRequestMemory)) return {};
  ALLOT_TRY(keep_proportions(edits, job, shape));
  if (!new_counts && !(new_gpus && (shape.cpus_per_gpu || shape.memory_per_gpu))) return {};
  if (!shape.tasks && !shape.tasks_per_node) shape.tasks = job.number(attr::kNumTasks);
  if (!shape.cpus_per_task) shape.cpus_per_task = job.number(attr::kCpusPerTask);
  ALLOT_TRY(write_new_share(edits, job, shape));
  // CPUs that someone has named, now or before, are not the policy's to raise.
  if (shape.min_cpus || !job.number(attr::kMinCpusPerNode)) edits.erase(attr::kMinCpusPerNode);
  return {};
}

std::string_view why_unchanged(Client& client, const JobChoice& choice, JobAction action) {
  const Result<std::vector<JobRow>> jobs = fetch_rows(client, {choice.named}, {.queued = true, .ended = true});
  if (!jobs || jobs->empty()) return "Invalid job id specified";
  const auto live =
      std::find_if(jobs->begin(), jobs->end(), [](const JobRow& job) { return job.pending() || job.running(); });
  if (live == jobs->end()) return "Job has already finished";
  if (action == JobAction::release || (action == JobAction::hold && live->held())) return "";
  if (live->pending()) return "Job is pending execution";
  if (action != JobAction::hold) return "Requested operation is presently disabled";
  warn(fmt::format("job {} has started, and runs on; `scontrol requeuehold` stops and holds it", live->id()));
  return "";
}

Status act_on_choice(Client& client, ActOnJobs action, JobChoice choice, const std::string& typed) {
  if (action.action == JobAction::hold) choice.conditions.emplace_back("JobStatus != 2");
  action.filter = choice.filter();
  ALLOT_ASSIGN(const Acted acted, client.call<Acted>(action));
  if (acted.denied > 0) return fail("Access/permission denied for job {}", typed);
  if (acted.changed > 0 || (choice.named.empty() && acted.wrong_state > 0)) return {};
  const std::string_view why =
      choice.named.empty() ? "Invalid job name specified" : why_unchanged(client, choice, action.action);
  if (why.empty()) return {};
  return fail("{} for job {}", why, typed);
}

Status edit_whole_arrays(Client& client, const std::vector<JobRow>& tasks, AdText edits, const std::string& typed) {
  JobChoice arrays;
  for (const JobRow& task : tasks) {
    if (arrays.named.empty() || arrays.named.back().jobs.cluster != task.cluster)
      arrays.named.push_back({.jobs = {task.cluster}});
  }
  return act_on_choice(client, {.action = JobAction::edit, .edits = std::move(edits)}, std::move(arrays), typed);
}

// Fails for the first job of a list that is not there to be changed.
Status check_all_queued(Client& client, const JobChoice& choice) {
  if (choice.named.size() < 2) return {};
  for (const NamedJob& job : choice.named) {
    const JobChoice one{{job}};
    ALLOT_ASSIGN(const std::vector<JobRow> rows, fetch_rows(client, one, {.queued = true}));
    if (rows.empty()) return fail("{} for job {}", why_unchanged(client, one, JobAction::edit), job.typed);
  }
  return {};
}

}  // namespace

Status act_on_listed_jobs(Client& client, ActOnJobs action, const std::vector<std::string>& words) {
  if (action.action == JobAction::hold || action.action == JobAction::requeue_held)
    action.reason = fmt::format("via scontrol (by user {})", posix::current_user().name);
  std::vector<std::pair<std::string, JobChoice>> choices;
  for (const std::string& word : words) {
    const size_t value = word.find('=') + 1;
    if (istarts_with(word, "Name=") || istarts_with(word, "JobName=")) {
      choices.emplace_back(word.substr(value), JobChoice{}).second.require_names({word.substr(value)});
      continue;
    }
    ALLOT_ASSIGN(const std::vector<NamedJob> named,
                 parse_job_names({istarts_with(word, "Job") ? word.substr(value) : word}));
    for (const NamedJob& job : named) {
      if (job.step) return fail("{} is a step, and not a job", job.typed);
      choices.emplace_back(job.typed, JobChoice{{job}});
    }
  }
  if (choices.empty()) return fail("no job is named");
  std::vector<std::string> problems;
  bool retry_may_help = true;
  for (auto& [typed, choice] : choices) {
    const Status done = act_on_choice(client, action, std::move(choice), typed);
    if (done) continue;
    problems.push_back(done.error().message);
    retry_may_help = retry_may_help && done.error().retry_may_help;
  }
  if (!problems.empty()) return Error{join(problems, "\n"), retry_may_help};
  return {};
}

Result<AdText> job_edits(const JobRow& job, const std::vector<Assignment>& words) {
  JobRequest request;
  std::vector<attr::Name> cleared;
  for (const Assignment& typed : words) {
    ALLOT_ASSIGN(const Assignment word, with_absolute_time(job, typed));
    ALLOT_ASSIGN(const JobKey* key, find_job_key(word.key));
    if (const Status read = read_job_word(request, job, *key, word.value); !read)
      return located(word.key, read.error());
    if (key->option == "priority" && request.ad.contains(attr::kPriorityLevel)) continue;
    if (!key->cleared.empty()) cleared.push_back(key->cleared);
    if (key->option == "deadline") cleared.push_back(attr::kDeadline);
    if (key->option == "priority") cleared.push_back(attr::kNice);
  }
  for (const std::string& warning : request.warnings) warn(warning);
  if (request.unlimited_time) cleared.push_back(attr::kTimeLimit);
  if (std::ranges::count(cleared, attr::kGres) > 0) request.ad.set(attr::kGres, classad::Value{});
  request.shape.overcommit = overcommits(job);
  ALLOT_TRY(add_shape_edits(request.ad, job, request.shape));
  AdText edits = request.ad.to_text();
  for (const attr::Name name : cleared) edits.emplace(name, "undefined");
  return edits;
}

Status update_jobs(Client& client, std::vector<Assignment> words) {
  const auto take = [&](std::string_view name, size_t shortest) -> std::optional<std::string> {
    const auto found = std::find_if(words.begin(), words.end(),
                                    [&](const Assignment& word) { return abbreviates(word.key, name, shortest); });
    if (found == words.end()) return std::nullopt;
    std::string value = std::move(found->value);
    words.erase(found);
    return value;
  };
  std::optional<std::string> typed = take("JobId", 3);
  ALLOT_ASSIGN(JobChoice choice, JobChoice::from({}, {typed.value_or("")}));
  if (!typed && (typed = take("JobName", 4))) choice.require_names({*typed});
  if (choice.named.empty() && choice.conditions.empty()) return fail("JobId= names no job");
  // It says whose jobs of that name are meant.
  if (const auto user = take("UserID", 4); user && choice.named.empty()) {
    ALLOT_ASSIGN(const JobChoice of_user, JobChoice::from({.options = {{"user", {*user}}}}, {}));
    choice.users = of_user.users;
  }
  if (words.empty()) return fail("No changes specified");
  // As in Slurm, the others are changed all the same.
  Status all_queued = check_all_queued(client, choice);
  // To Slurm, a priority of 0 is a hold.
  if (std::erase_if(words, [](const Assignment& word) {
        return abbreviates(word.key, "Priority", 3) && word.value == "0";
      }) > 0) {
    if (!words.empty()) return fail("Priority=0 holds the job, and cannot go with other changes");
    ALLOT_TRY(act_on_choice(client, {.action = JobAction::hold, .reason = "via scontrol, with Priority=0"}, choice,
                            typed.value_or("")));
    return all_queued;
  }
  ALLOT_ASSIGN(const std::vector<JobRow> jobs, fetch_rows(client, choice, {.queued = true}));
  if (jobs.empty()) return fail("{} for job {}", why_unchanged(client, choice, JobAction::edit), typed.value_or(""));
  const auto sets_priority = [](const Assignment& word) {
    return abbreviates(word.key, "Priority", 3) && parse_integer(word.value);
  };
  if (std::ranges::any_of(words, sets_priority) && std::ranges::any_of(jobs, &JobRow::held))
    return fail("Job is in held state, pending scheduler release for job {}", typed.value_or(""));
  // It is the whole array's, whichever task is named.
  std::vector<Assignment> throttle;
  if (const auto value = take("ArrayTaskThrottle", 5)) throttle.push_back({"ArrayTaskThrottle", *value});
  ALLOT_ASSIGN(AdText of_arrays, job_edits(jobs.front(), throttle));
  // Tasks that get the same edits are changed in one call, and so all or none.
  std::map<AdText, std::vector<const JobRow*>> batches;
  for (const JobRow& job : std::span(jobs).first(words.empty() ? 0 : jobs.size())) {
    ALLOT_ASSIGN(const AdText edits, job_edits(job, words));
    batches[edits].push_back(&job);
  }
  for (const auto& [edits, rows] : batches) {
    JobChoice batch;
    for (const JobRow* job : rows) batch.named.push_back({.jobs = {job->cluster, job->procs}});
    ALLOT_TRY(edit_with_licences(client, rows, edits, [&](ActOnJobs edit) {
      return act_on_choice(client, std::move(edit), batches.size() == 1 ? choice : batch, typed.value_or(""));
    }));
  }
  if (!throttle.empty()) ALLOT_TRY(edit_whole_arrays(client, jobs, std::move(of_arrays), typed.value_or("")));
  return all_queued;
}

}  // namespace allot::tools::slurm
