#include "tools/simulate/commands.h"

#include <algorithm>
#include <cstdio>
#include <set>

#include <unistd.h>

#include "config/accounts/edit.h"
#include "config/settings.h"
#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "schema/posix/files.h"
#include "schema/proto/pool_calls.h"
#include "schema/proto/report.h"
#include "schema/resources/amount.h"
#include "startd_agent/core/machine_shape.h"
#include "tools/accounts/script.h"
#include "tools/cli/html.h"
#include "tools/simulate/history_log.h"
#include "tools/simulate/study_report.h"

namespace allot::tools {
namespace {

Result<SimulatedPool> live_pool(Client& client) {
  ALLOT_ASSIGN(Policy policy, client.call<Policy>(GetPolicy{}));
  ALLOT_ASSIGN(MachineList list, client.call<MachineList>(ListMachines{}));
  SimulatedPool pool{std::move(policy)};
  for (MachineStatus& status : list.machines) {
    status.record.machine.retires.reset();
    pool.machines.push_back(std::move(status.record.machine));
  }
  ALLOT_ASSIGN(const LimitList limits, client.call<LimitList>(ListLimits{}));
  for (const LimitUse& use : limits.limits) {
    if (use.report && use.report->issued && !use.report->closed) pool.issued[use.limit.resource] = *use.report->issued;
  }
  return pool;
}

// Those that the configuration names or shapes, and those of the base that no configuration speaks of.
std::vector<Machine> machines_under(const Settings& settings, const SimulatedPool& base) {
  // What a configuration leaves unsaid stops no job.
  const agent::Hardware roomy{.memory_mib = int64_t{1} << 30, .disk_kib = int64_t{1} << 36};
  std::vector<Machine> machines;
  for (const NodeSpec& node : settings.nodes) machines.push_back(agent::shape_machine(node.name, settings, roomy));
  for (const Machine& machine : base.machines) {
    if (config::find_node(settings, machine.name) != nullptr ||
        config::find_node(base.policy.settings, machine.name) != nullptr)
      continue;
    const bool reshaped = settings.shape.cpus && settings.shape != base.policy.settings.shape;
    machines.push_back(reshaped ? agent::shape_machine(machine.name, settings, roomy) : machine);
  }
  if (machines.empty() && settings.shape.cpus) machines.push_back(agent::shape_machine("local", settings, roomy));
  return machines;
}

Result<SimulatedPool> changed_pool(const SimulatedPool& base, const std::optional<std::string>& config_path,
                                   const std::optional<std::string>& script_path) {
  SimulatedPool pool = base;
  if (config_path) {
    ALLOT_ASSIGN(config::LoadedSettings loaded, config::load_settings(*config_path));
    for (const std::string& warning : loaded.warnings) warn(warning);
    pool.machines = machines_under(loaded.settings, base);
    pool.policy.settings = std::move(loaded.settings);
  }
  if (pool.machines.empty())
    return fail("{} has no machine: give it a line such as NodeName=n1 CPUs=100", config_path.value_or("the pool"));
  if (script_path) {
    ALLOT_ASSIGN(const std::string script, posix::read_file(*script_path));
    ALLOT_ASSIGN(const EditAccounts edits, parse_script(script, *script_path));
    ALLOT_ASSIGN(config::Edited edited, config::apply_edits(pool.policy, {.user = "root", .owner = true}, edits,
                                                            read_clocks().wall, {{}, pool.machines}));
    pool.policy.accounts = std::move(edited.accounts);
  }
  ALLOT_TRY(config::check_settings(pool.policy.settings, pool.policy.accounts));
  return pool;
}

Result<Workload> pool_history(const Arguments& arguments, Client& client,
                              const std::vector<const SimulatedPool*>& pools) {
  ListJobs query = history_query();
  if (const auto since = arguments.value("since")) {
    const Result<WallTime> time = parse_timestamp(*since, read_clocks().wall, Bias::past);
    if (!time) return located("--since", time.error());
    query.ended_since = *time;
  }
  ALLOT_ASSIGN(const std::vector<ListedJobs> listing, list_jobs(client, query));
  const WallTime now = read_clocks().wall;
  Workload workload = read_history(listing, pools, now);
  ALLOT_ASSIGN(const MachineList machines, client.call<MachineList>(ListMachines{}));
  add_outages(workload, machines, now);
  if (const GetLimitHistory seats = outside_query(workload, pools.front()->policy.settings, now);
      !seats.series.empty()) {
    ALLOT_ASSIGN(const LimitHistory record, client.call<LimitHistory>(seats));
    add_outside_seats(workload, record);
  }
  return workload;
}

// The present pool is the first of `pools`.
Result<Workload> chosen_workload(const Arguments& arguments, std::optional<Client>& client,
                                 const std::vector<const SimulatedPool*>& pools) {
  if (const auto path = arguments.value("swf")) return read_swf(*path);
  if (const auto path = arguments.value("sacct")) return read_sacct(*path);
  return pool_history(arguments, *client, pools);
}

Result<std::vector<SeatRange>> seat_ranges(const Arguments& arguments, const Workload& workload) {
  std::set<std::string> wanted;
  const auto note = [&](const Tres& tokens) {
    for (const auto& [name, amount] : tokens) wanted.insert(name.substr(kTokenPrefix.size()));
  };
  for (const PastJob& job : workload.jobs) {
    note(job.request.tokens);
    for (const TokenChoice& choice : job.request.other_tokens) note(choice.tokens);
    if (job.details == nullptr) continue;
    for (const TokenStep& step : job.details->token_steps) note(step.taken);
  }
  const bool are_all_known =
      std::ranges::none_of(workload.jobs, [](const PastJob& job) { return job.request.tokens_depend_on_machine; });
  std::vector<SeatRange> ranges;
  for (const std::string& typed : arguments.values("vary")) {
    Result<SeatRange> range = parse_seat_range(typed);
    if (!range) return located("--vary", range.error());
    if (are_all_known && !wanted.contains(range->token))
      return fail("--vary: none of these jobs asks for {}{}", range->token,
                  suggestion(range->token, {wanted.begin(), wanted.end()}));
    ranges.push_back(*std::move(range));
  }
  return ranges;
}

void warn_of_gaps(const Workload& workload, const SimulatedPool& proposed) {
  for (const std::string& warning : workload.warnings) warn(warning);
  for (const auto& [token, command] : proposed.policy.settings.tokens.probes) {
    if (workload.outside.contains(token)) continue;
    warn(fmt::format(
        "the replay asks no licence server or probe, so set {}_LIMIT to the seats that are left to the pool",
        to_upper(token)));
  }
}

StudyProgress progress_bar() {
  static constexpr int kWidth = 40;
  if (isatty(STDERR_FILENO) == 0) return {};
  return [shown = -1](std::string_view what, double done) mutable {
    const int percent = static_cast<int>(done * 100);
    if (std::exchange(shown, percent) == percent) return;
    fmt::print(stderr, "\r\033[K[{:<{}}] {:3}% {}", std::string(percent * kWidth / 100, '#'), kWidth, percent, what);
  };
}

Status check_choices(const Arguments& arguments) {
  if (!arguments.operands.empty())
    return fail("\"{}\" belongs after an option: --swf, --sacct or --config", arguments.operands.front());
  if (int{arguments.has("swf")} + int{arguments.has("sacct")} + int{arguments.has("history")} != 1) {
    return fail("choose the jobs to replay with one of --swf LOG, --sacct FILE and --history");
  }
  if (arguments.has("since") && !arguments.has("history")) return fail("--since goes with --history only");
  return {};
}

Result<int> run_simulate(const Arguments& arguments) {
  ALLOT_TRY(check_choices(arguments));
  const bool proposes = arguments.has("config") || arguments.has("policy");
  const bool names_present = arguments.has("present-config") || arguments.has("present-policy");
  const bool uses_pool = arguments.has("history") || arguments.has("against-pool") ||
                         !(arguments.has("config") || arguments.has("present-config"));
  std::optional<Client> client;
  SimulatedPool base{{0, config::default_settings(), config::initial_accounts()}};
  if (uses_pool) {
    Result<Client> connected = Client::connect();
    if (!connected)
      return located(arguments.has("history") || arguments.has("against-pool")
                         ? "the running pool is needed"
                         : "with no --config, the running pool is used",
                     connected.error());
    client = *std::move(connected);
    ALLOT_ASSIGN(base, live_pool(*client));
  }
  if (names_present) {
    const auto config_path =
        arguments.has("present-config") || uses_pool ? arguments.value("present-config") : arguments.value("config");
    ALLOT_ASSIGN(base, changed_pool(base, config_path, arguments.value("present-policy")));
  }
  ALLOT_ASSIGN(const SimulatedPool proposed, changed_pool(base, arguments.value("config"), arguments.value("policy")));
  ALLOT_ASSIGN(const Workload workload, chosen_workload(arguments, client, {&base, &proposed}));
  const std::string source = arguments.value("swf").value_or(arguments.value("sacct").value_or("the pool's history"));
  if (std::ranges::none_of(workload.jobs, &PastJob::counted) && workload.dropped.empty())
    return fail("{} has no job to replay", source);
  ALLOT_ASSIGN(const std::vector<SeatRange> ranges, seat_ranges(arguments, workload));
  warn_of_gaps(workload, proposed);

  const StudyProgress progress = progress_bar();
  const bool compares = proposes && (uses_pool || names_present);
  Study study = run_study(workload, proposed, compares ? std::optional(base) : std::nullopt, progress);
  if (compares || !proposes) study.fidelity = fidelity_of(workload, study.present ? *study.present : study.proposed);
  for (const SeatRange& range : ranges) study.curves.push_back(vary_seats(workload, proposed, range, progress));
  if (progress) fmt::print(stderr, "\r\033[K");
  if (study.fidelity && study.fidelity->near * 10 < study.fidelity->jobs * 8) {
    warn(fmt::format(
        "under the present policy, only {} of {} jobs start near when they really did, so take the figures as "
        "rough; the policy or the machines may have changed since",
        study.fidelity->near, study.fidelity->jobs));
  }
  if (const auto path = arguments.value("html")) ALLOT_TRY(save_page(*path, study_html(study, source)));
  fmt::print("{}", arguments.has("json") ? study_json(study) : study_text(study));
  return 0;
}

}  // namespace

std::vector<Command> simulate_commands() {
  return {{
      .name = "simulate",
      .summary = "Replay past jobs under a policy, before it goes live",
      .usage = "[options] --swf LOG\n[options] --sacct FILE\n[options] --history",
      .options = {{"swf", 0, Takes::value, "LOG", "replay a Standard Workload Format log, plain or gzipped"},
                  {"sacct", 0, Takes::value, "FILE", "replay what Slurm's sacct printed"},
                  {"history", 0, Takes::nothing, "", "replay the pool's own history, beside its present policy"},
                  {"since", 0, Takes::value, "TIME", "only the history since then, such as 2027-01-01 or now-7days"},
                  {"config", 'c', Takes::value, "FILE", "the proposed configuration"},
                  {"policy", 0, Takes::value, "FILE", "the proposed accounts and QoS, as `allot export` prints them"},
                  {"present-config", 0, Takes::value, "FILE", "a configuration to compare with"},
                  {"present-policy", 0, Takes::value, "FILE", "accounts and QoS to compare with"},
                  {"against-pool", 0, Takes::nothing, "", "compare with the running pool"},
                  {"vary", 0, Takes::value, "TOKEN=A..B",
                   "plot waiting against its seats, as in vcs=2..12 or vcs=2,4,8"},
                  {"html", 0, Takes::value, "FILE", "also write a report with plots"},
                  {"json", 0, Takes::nothing, "", "print JSON"}},
      .notes = "The negotiator's own scheduler makes every decision, on a simulated clock. The pool is not changed.\n"
               "What is not proposed stays as it is at present.",
      .examples = "allot simulate --config site.conf --swf jobs.swf.gz --json\n"
                  "allot simulate --history --config proposed.conf --html report.html\n"
                  "allot simulate --history --vary vcs=2..12\n"
                  "allot simulate --sacct jobs.txt --present-config slurm.conf --config proposed.conf",
      .run = run_simulate,
      .heading = Heading::pool,
  }};
}

}  // namespace allot::tools
