#include <cstdlib>
#include <random>

#include <doctest/doctest.h>

#include "config/accounts/edit.h"
#include "config/settings.h"
#include "schema/base/clock.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/limit_list.h"
#include "schema/resources/tres_text.h"
#include "startd_agent/core/machine_shape.h"
#include "tests/unit/tools/recorded_pool.h"
#include "tools/simulate/history_log.h"
#include "tools/simulate/study.h"

namespace allot::tools {
namespace {

class Draws {
 public:
  explicit Draws(uint64_t seed) : random_(seed) {}
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  bool one_in(int64_t chances) { return between(1, chances) == 1; }
  std::string pick(std::initializer_list<const char*> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 random_;
};

std::string drawn_configuration(Draws& draws) {
  std::string text = draws.pick({"EARMARK_AFTER = 5", "SchedulerType=sched/backfill",
                                 "SchedulerType=sched/builtin\nPriorityType=priority/basic",
                                 "SchedulerType=sched/backfill\nPriorityType=priority/"
                                 "multifactor\nPriorityWeightFairshare=100\nPriorityWeightAge=50"});
  text +=
      "\nNodeName=n[1-2] CPUs=4 RealMemory=8G\nNodeName=g1 CPUs=4 RealMemory=16G Features=big Gres=gpu:a:2,gpu:k:1\n"
      "PartitionName=all Nodes=ALL Default=YES DefaultTime=1\nPartitionName=some Nodes=n1,g1 PriorityTier=2\n"
      "X_LIMIT_PROBE = true\n";
  text += fmt::format("X_LIMIT = {}\n", draws.between(3, 4));
  text += fmt::format("Y_LIMIT = {}\n", draws.between(1, 2));
  for (const char* rule : {"LimitName=cpus Per=user Max=cpu:6", "LimitName=lows Per=pool Qos=low Max=jobs:3",
                           "LimitName=dated Per=pool Max=cpu:5 From=2027-01-15T08:00:40Z Until=2027-01-15T08:01:30Z",
                           "ReserveName=short JobsUnder=0:00:20 Min=gres/gpu:1",
                           "PreemptType=preempt/qos\nPreemptMode=REQUEUE", "GROUP_NAMES = lab\nGROUP_QUOTA_lab = 5"}) {
    if (draws.one_in(2)) text += fmt::format("{}\n", rule);
  }
  return text;
}

SimulatedPool drawn_pool(Draws& draws, const std::string& text) {
  SimulatedPool pool{{1, config::parse_settings(text).value().settings, config::initial_accounts()}};
  for (const NodeSpec& node : pool.policy.settings.nodes)
    pool.machines.push_back(agent::shape_machine(node.name, pool.policy.settings, {}));
  Accounts& accounts = pool.policy.accounts;
  const EditAccounts edits{{{.entity = Entity::qos, .names = {"low"}, .set = {"MaxJobsPerUser=3"}},
                            {.entity = Entity::qos, .names = {"high"}, .set = {"Priority=5", "Preempt=low"}}}};
  accounts = config::apply_edits(pool.policy, {.user = "root", .owner = true}, edits, {}, {}).value().accounts;
  accounts.accounts["root"].association.qos = NameList{{"normal", "low", "high"}};
  accounts.accounts["root"].association.default_qos = "normal";
  if (draws.one_in(2)) {
    accounts.reservations["bits"] = {.name = "bits",
                                     .start = from_unix_seconds(1'800'000'060),
                                     .duration = Seconds{50},
                                     .resources = {{"license/x", Amount::whole(1)}},
                                     .users = {"user_a"}};
  }
  return pool;
}

AdText drawn_job(Draws& draws, const std::vector<int64_t>& earlier, WallTime now) {
  AdText ad{{"RequestCpus", std::to_string(draws.between(1, 4))},
            {"RequestMemory", draws.pick({"100", "100", "5000"})}};
  const auto maybe = [&](int64_t chances, const char* name, std::initializer_list<const char*> values) {
    if (draws.one_in(chances)) ad[name] = draws.pick(values);
  };
  maybe(2, "ConcurrencyLimits", {R"("x")", R"("x")", R"("x:2")", R"("y")", R"("x,y")"});
  maybe(2, "TimeLimit", {"15", "30", "100"});
  maybe(2, "QOS", {R"("low")", R"("low")", R"("high")"});
  maybe(3, "MaxRunning", {"1", "2"});
  maybe(5, "Partition", {R"("some")", R"("some,all")"});
  maybe(6, "Gres", {R"("gpu:1")", R"("gpu:a:1")", R"("gpu:2")"});
  maybe(6, "JobPrio", {"-1", "1"});
  maybe(6, "AcctGroup", {R"("lab")"});
  maybe(8, "Requirements", {R"(TARGET.Machine != "n1")"});
  maybe(8, "JobMaxRetries", {"2"});
  maybe(10, "JobStatus", {"5"});
  if (!ad.contains("Gres")) maybe(8, "NumNodes", {"2"});
  if (draws.one_in(10)) ad["DeferralTime"] = std::to_string(unix_seconds(now) + draws.between(1, 20));
  if (earlier.empty() || !draws.one_in(3)) return ad;
  const auto term = [&] {
    const std::string kind = draws.pick({"afterany", "afterany", "afterok", "afternotok", "after", "aftercorr"});
    const int64_t cluster =
        earlier[draws.between(std::max<int64_t>(std::ssize(earlier) - 4, 0), std::ssize(earlier) - 1)];
    return fmt::format("{}:{}{}", kind, cluster, draws.one_in(4) ? ".0" : "");
  };
  std::string dependency = term();
  if (draws.one_in(3)) dependency += draws.pick({",", "?"}).append(term());
  if (draws.one_in(6)) {
    dependency = "singleton";
    ad["JobBatchName"] = R"("alone")";
  }
  ad["Dependency"] = classad::quote(dependency);
  return ad;
}

// The same for each attempt but in how it exits, as a job that is preempted does the same work again.
Behaviour drawn_behaviour(uint64_t seed, JobId job, int attempt) {
  Draws draws(seed * 1'000'003 + job.cluster * 101 + job.proc);
  Behaviour behaviour{Millis{draws.one_in(4) ? draws.between(20, 900) : draws.between(1000, 14'000)}};
  if (draws.one_in(2)) behaviour.gives_back_after = Millis{draws.between(1, 3000)};
  if (draws.one_in(4)) behaviour.takes_after = Millis{draws.between(1, 3000)};
  behaviour.exit_code = draws.one_in(5) && attempt == 1 ? 1 : 0;
  return behaviour;
}

// Submits, holds and removes jobs, while seats and machines come and go, and stops with some jobs still in the queue.
Workload lived_history(uint64_t seed, Draws& draws, const SimulatedPool& policy, int64_t& preemptions) {
  RecordedPool pool(policy, [seed](JobId job, int attempt) { return drawn_behaviour(seed, job, attempt); });
  std::vector<int64_t> clusters;
  std::vector<int64_t> held;
  std::map<WallTime, Amount> outside;
  std::vector<Outage> outages;
  for (int step = 0; step < 40; ++step) {
    pool.run_until(pool.now() + Millis{draws.between(2, 7000)});
    const int64_t kind = draws.between(1, 16);
    if (kind == 1) {
      pool.set_outside("x", outside[pool.now()] = Amount::whole(draws.between(0, 1)));
    } else if (kind == 2) {
      const bool is_out = !outages.empty() && !outages.back().until;
      if (is_out) outages.back().until = pool.now();
      if (!is_out) outages.push_back({pool.now()});
      pool.set_open("n2", is_out);
    } else if (kind == 3 && !clusters.empty()) {
      pool.act(
          {.filter = {.ids = {{clusters[draws.between(0, std::ssize(clusters) - 1)]}}}, .action = JobAction::remove});
    } else if (kind <= 6 && !held.empty()) {
      pool.act({.filter = {.ids = {{held.back()}}}, .action = JobAction::release});
      held.pop_back();
    } else {
      const AdText ad = drawn_job(draws, clusters, pool.now());
      const std::string user = draws.pick({"user_a", "user_b", "user_c"});
      const std::optional<int64_t> cluster = pool.submit(user, ad, draws.between(1, 4));
      if (cluster) clusters.push_back(*cluster);
      if (cluster && ad.contains("JobStatus")) held.push_back(*cluster);
    }
  }
  pool.run_until(pool.now() + Millis{draws.between(1, 100'000)});
  Workload workload = read_history(pool.list(history_query()), {&policy}, pool.now() + Millis{1});
  workload.outside["x"] = outside;
  add_outages(workload, {{{.record = {.machine = {.name = "n2"}, .outages = outages}}}}, pool.now() + Millis{1});
  preemptions += pool.preemptions;
  return workload;
}

std::string both_timelines(const Workload& workload, const Replay& replayed) {
  const auto time = [](std::optional<WallTime> at) {
    return at ? std::to_string(at->time_since_epoch().count() % 10'000'000) : "-";
  };
  std::string text;
  for (size_t at = 0; at < workload.jobs.size(); ++at) {
    const PastJob& job = workload.jobs[at];
    const std::optional<JobFate>& fate = replayed.fates[at];
    text += fmt::format("\n{} {} {} {} {}: submitted {}, waited {}, ran {} from {}, replayed from {}",
                        to_string(job.details->id), job.request.facts.user, job.request.facts.qos,
                        format_tres(job.request.per_machine), format_limit_list(job.request.tokens),
                        time(job.submitted), job.waited.count(), job.run_time.count(), time(job.started),
                        time(fate ? std::optional(fate->started) : std::nullopt));
  }
  return text;
}

uint64_t seed_named(const char* variable, uint64_t usual) {
  const char* asked = std::getenv(variable);
  return asked == nullptr ? usual : std::stoull(asked);
}

TEST_CASE("a pool's own history, replayed, gives its real starts") {
  std::map<std::string, int64_t> seen;
  for (uint64_t seed = seed_named("ALLOT_FIRST_SEED", 1); seed <= seed_named("ALLOT_LAST_SEED", 30); ++seed) {
    Draws draws(seed);
    const std::string configuration = drawn_configuration(draws);
    INFO(configuration);
    const SimulatedPool pool = drawn_pool(draws, configuration);
    const Workload workload = lived_history(seed, draws, pool, seen["preemptions"]);
    const Replay replayed = replay(workload, pool);
    std::map<WallTime, std::string> wrong;
    for (size_t at = 0; at < workload.jobs.size(); ++at) {
      const PastJob& job = workload.jobs[at];
      if (!job.counted()) continue;
      seen["waits"] += job.waited > Millis{0} ? 1 : 0;
      seen["dependencies"] += std::ssize(job.details->prerequisites);
      seen["later attempts"] += job.details->is_first ? 0 : 1;
      for (const TokenStep& step : job.details->token_steps)
        ++seen[step.taken.empty() ? "tokens given back" : "tokens taken"];
      const WallTime real = job.started.value_or(WallTime{});
      const WallTime again = replayed.fates[at].value_or(JobFate{.started = WallTime::max()}).started;
      if (again == real) continue;
      wrong[std::min(real, again)] =
          fmt::format("seed {}: job {} started at {}, and in the replay at {}", seed, to_string(job.details->id),
                      real.time_since_epoch().count(), again.time_since_epoch().count());
    }
    CHECK_MESSAGE(wrong.empty(), wrong.begin()->second, both_timelines(workload, replayed));
    if (wrong.empty()) CHECK(fidelity_of(workload, replayed).value_or(Fidelity{}).worst_error_s == 0);
  }
  for (const char* kind :
       {"waits", "dependencies", "later attempts", "tokens given back", "tokens taken", "preemptions"})
    CHECK_MESSAGE(seen[kind] > 0, std::string(kind));
}

}  // namespace
}  // namespace allot::tools
