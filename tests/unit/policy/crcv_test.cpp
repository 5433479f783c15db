// What the CRCV policy promises, tried against config/examples/crcv.* on a simulated clock. Its fast partition has 56
// GPUs, of which jobs longer than five hours can have 54, and its old one has 16.
#include <algorithm>

#include "schema/base/units.h"
#include "tests/unit/policy/simulated_pool.h"

namespace allot::testing {
namespace {

using namespace std::chrono_literals;

Job gpu_job(const char* user, std::string_view qos, int64_t count = 1, int gpus = 1,
            std::optional<Seconds> limit = {}) {
  const char* partition = qos.starts_with("htc") ? "htc" : qos == "preempt" ? "preempt" : "hpc";
  return {.user = user,
          .qos = std::string(qos),
          .partition = partition,
          .resources = fmt::format("cpu:1,gres/gpu:{}", gpus),
          .time_limit = limit,
          .count = count};
}

Site crcv_site() {
  static const Site kSite = Site::example("crcv");
  return kSite;
}

// Takes all that long jobs can have of the fast GPUs. Gives alice's submission.
size_t fill_with_long_jobs(SimulatedPool& pool, std::string_view alices_qos = "regular") {
  const size_t first = pool.submit(gpu_job("alice", alices_qos, 15));
  for (const char* user : {"bob", "carol"}) pool.submit(gpu_job(user, "regular", 15));
  REQUIRE_EQ(pool.running_jobs(pool.submit(gpu_job("dave", "regular", 9))), 9);
  return first;
}

}  // namespace

TEST_CASE("CRCV: a job has one machine at most, and may have all its GPUs, unless it is fully preemptable") {
  SimulatedPool pool(crcv_site());
  for (const char* qos : {"regular", "day", "short", "htc_quick"}) {
    Job wide = gpu_job("alice", qos);
    wide.machines = 2;
    CHECK_SAYS(pool.site.refusal(wide), "needs 2 machines, and the maximum is 1");

    CHECK_EQ(pool.site.refusal(gpu_job("alice", qos, 1, 4)), "");
  }
  for (const char* qos : {"regular", "day", "short"}) {
    const size_t whole = pool.submit(gpu_job("bob", qos, 1, 8));
    CHECK_EQ(pool.running_jobs(whole), 1);
    pool.finish(whole);
  }
  const size_t eight = pool.submit(gpu_job("alice", "preempt", 2, 8));
  CHECK_EQ(pool.running_jobs(eight), 1);  // only one machine has that many
  Job spread = gpu_job("alice", "preempt", 1, 4);
  spread.machines = 3;
  pool.submit(spread);
  CHECK_EQ(pool.gpus_of("alice"), 20);
}

TEST_CASE("CRCV: limits count GPUs, however a user arranges them into jobs") {
  SimulatedPool pool(crcv_site());
  pool.submit(gpu_job("alice", "regular", 30));
  pool.submit(gpu_job("bob", "regular", 30, 3));
  pool.submit(gpu_job("carol", "regular", 30, 4));
  pool.submit(gpu_job("carol", "regular", 30, 1));
  for (const char* user : {"alice", "bob", "carol"}) CHECK_EQ(pool.gpus_of(user), 15);
}

TEST_CASE("CRCV: users with full queues converge on equal GPUs, and sooner with shorter jobs") {
  const auto hours_to_balance = [](Seconds length) {
    SimulatedPool pool(crcv_site());
    REQUIRE_EQ(pool.site.run("sacctmgr modify account crcv set MaxSubmitJobs=-1\nsacctmgr add user erin Account=crcv"),
               "");
    pool.reload();
    const std::vector<const char*> users{"alice", "bob", "carol", "dave", "erin"};
    for (const char* user : users) {
      Job job = gpu_job(user, "regular", 10'000, 1, length);
      job.ends_early = true;
      pool.submit(job);
      pool.pass(1min);
    }
    REQUIRE_EQ(pool.gpus_of("alice"), 15);
    REQUIRE_EQ(pool.gpus_of("erin"), 0);
    // What each holds swings as jobs end, so it is the mean over six job lengths that must come level, and stay so.
    const auto is_level_for_a_spell = [&] {
      constexpr int kSamples = 60;
      std::vector<int64_t> sums(users.size());
      for (int sample = 0; sample < kSamples; ++sample) {
        pool.pass(6 * length / kSamples);
        for (size_t i = 0; i < users.size(); ++i) sums[i] += pool.gpus_of(users[i]);
      }
      return std::ranges::max(sums) * 85 <= std::ranges::min(sums) * 100;
    };
    for (int spell = 0; !is_level_for_a_spell(); ++spell) REQUIRE_LT(spell, 4);
    const auto hours = (pool.site.now - kNoon) / 1h;
    CHECK(is_level_for_a_spell());
    return hours;
  };
  CHECK_LT(hours_to_balance(1h), hours_to_balance(4h));
}

TEST_CASE("CRCV: fair share acts only on jobs that wait, so one user may hold more than a share of an idle pool") {
  SimulatedPool pool(crcv_site());
  const size_t first = fill_with_long_jobs(pool);
  pool.submit(gpu_job("dave", "regular", 6));
  pool.pass(72h);
  CHECK_EQ(pool.running_jobs(first), 15);
  CHECK_EQ(pool.gpus_of("dave"), 9);
  pool.submit(gpu_job("alice", "regular", 6));
  pool.finish(first, 3);
  CHECK_EQ(pool.gpus_of("dave"), 12);
}

TEST_CASE("CRCV: a shorter tier goes before its user's other jobs, but not before a user who has used less") {
  SimulatedPool pool(crcv_site());
  const size_t first = fill_with_long_jobs(pool);
  pool.pass(1h);
  const size_t regular = pool.submit(gpu_job("alice", "regular"));
  const size_t day = pool.submit(gpu_job("alice", "day"));
  const size_t lighter_user = pool.submit(gpu_job("dave", "regular"));
  for (const size_t next : {lighter_user, day, regular}) {
    CHECK_EQ(pool.running_jobs(next), 0);
    pool.finish(first);
    CHECK_EQ(pool.running_jobs(next), 1);
  }
}

TEST_CASE("CRCV: a user's queue is capped, with running jobs and each task of an array counted") {
  SimulatedPool pool(crcv_site());
  CHECK_FALSE(pool.offer(gpu_job("alice", "regular", 501)).value_or(Refusal{.retry_may_help = true}).retry_may_help);
  const size_t array = pool.submit(gpu_job("alice", "regular", 500));
  CHECK(pool.offer(gpu_job("alice", "day")).value_or(Refusal{}).retry_may_help);
  CHECK_FALSE(pool.offer(gpu_job("bob", "day")));
  pool.finish(array);
  CHECK_FALSE(pool.offer(gpu_job("alice", "day")));
}

TEST_CASE("CRCV: fully preemptable jobs have no limits, and count toward no other") {
  SimulatedPool pool(crcv_site());
  Job filler = gpu_job("alice", "preempt", 40);
  filler.qos.clear();
  const size_t preemptable = pool.submit(filler);
  pool.submit(gpu_job("alice", "regular", 15));
  pool.pass(30 * 24h);
  CHECK_EQ(pool.running_jobs(preemptable), 40);
  CHECK_EQ(pool.gpus_of("alice"), 55);
  CHECK_SAYS(pool.site.refusal({.qos = "preempt"}), "may not use QoS preempt");
}

TEST_CASE("CRCV: every other tier preempts a fully preemptable job, which is requeued") {
  for (const char* qos : {"regular", "day", "short", "htc", "htc_long", "htc_quick"}) {
    CAPTURE(std::string(qos));
    SimulatedPool pool(crcv_site());
    const size_t filler = pool.submit(gpu_job("alice", "preempt", 18, 4));
    const int before = pool.running_jobs(filler);
    CHECK_EQ(pool.running_jobs(pool.submit(gpu_job("bob", "preempt", 1, 4))), 0);

    const bool old = std::string_view(qos).starts_with("htc");
    CHECK_GE(pool.running_jobs(pool.submit(gpu_job("carol", qos, old ? 1 : 5))), old ? 1 : 5);
    CHECK_GE(pool.submissions[filler].preemptions, 1);
    CHECK_LT(pool.running_jobs(filler), before);
    CHECK_EQ(pool.running_jobs(filler) + pool.submissions[filler].demand.count, 18);
  }
}

TEST_CASE("CRCV: the short partition has the old GPUs, and its default job runs on with up to two") {
  SimulatedPool pool(crcv_site());
  const size_t plain = pool.submit({.partition = "htc", .resources = "cpu:1,gres/gpu:1"});
  const Claim claim = pool.running.begin()->second.claim;
  CHECK(claim.charged.contains("gres/gpu:titan"));
  CHECK_FALSE(claim.facts.time_limit);
  CHECK_EQ(pool.site.refusal(gpu_job("alice", "htc", 1, 2)), "");
  CHECK_SAYS(pool.site.refusal(gpu_job("alice", "htc", 1, 3)), "MaxTRESPerJob");
  CHECK_NE(pool.site.refusal({.qos = "regular", .partition = "htc"}), "");
  pool.pass(30h);
  CHECK_EQ(pool.running_jobs(plain), 1);
}

TEST_CASE("CRCV: a user has half of the short partition, one job of a day, and more jobs of half an hour") {
  SimulatedPool pool(crcv_site());
  const size_t ordinary = pool.submit(gpu_job("alice", "htc", 20));
  CHECK_EQ(pool.running_jobs(ordinary), 8);
  CHECK_EQ(pool.reason(ordinary).limit, "htc_half");
  CHECK_EQ(pool.running_jobs(pool.submit(gpu_job("alice", "htc_long", 2))), 1);
  CHECK_NE(pool.site.refusal(gpu_job("alice", "htc_long", 1, 2)), "");
  CHECK_NE(pool.site.refusal(gpu_job("alice", "htc_long", 1, 1, 25h)), "");
  CHECK_EQ(pool.running_jobs(pool.submit(gpu_job("alice", "htc_quick", 1, 4))), 1);
  CHECK_NE(pool.site.refusal(gpu_job("alice", "htc_quick", 1, 1, 31min)), "");
}

TEST_CASE("CRCV: a default job in the short partition is preemptable after three hours, and a day job there never") {
  SimulatedPool pool(crcv_site());
  pool.submit(gpu_job("alice", "htc", 4, 2));
  pool.submit(gpu_job("bob", "htc", 3, 2));
  const size_t safe = pool.submit(gpu_job("carol", "htc_long"));
  pool.submit(gpu_job("dave", "htc_long"));
  REQUIRE_EQ(pool.site.run("sacctmgr add user erin Account=crcv Partition=htc QOS=htc"), "");
  pool.reload();
  const size_t newcomer = pool.submit(gpu_job("erin", "htc"));
  pool.pass(3h - 1s);
  CHECK_EQ(pool.running_jobs(newcomer), 0);
  pool.pass(2s);
  CHECK_EQ(pool.running_jobs(newcomer), 1);
  CHECK_EQ(pool.gpus_of("alice") + pool.gpus_of("bob"), 12);
  CHECK_EQ(pool.submissions[safe].preemptions, 0);
}

TEST_CASE("CRCV: fast GPUs are kept for short jobs, which need no special QoS but do need an end") {
  SimulatedPool pool(crcv_site());
  fill_with_long_jobs(pool);
  const size_t endless = pool.submit(gpu_job("dave", "regular"));
  const size_t lengthy = pool.submit(gpu_job("dave", "regular", 1, 1, 6h));
  CHECK_EQ(pool.running_jobs(endless) + pool.running_jobs(lengthy), 0);
  CHECK(pool.reason(endless).kind == BlockKind::reserved);
  CHECK_EQ(pool.running_jobs(pool.submit(gpu_job("dave", "regular", 1, 1, 4h))), 1);
  CHECK_EQ(pool.running_jobs(pool.submit(gpu_job("dave", "short"))), 1);
}

TEST_CASE("CRCV: long jobs that need no GPU cannot make the reserve useless, and preemptable jobs may fill it") {
  SimulatedPool pool(crcv_site());
  pool.submit({.user = "alice", .qos = "regular", .partition = "hpc", .resources = "cpu:8,mem:64G", .count = 100});
  const size_t filler = pool.submit(gpu_job("carol", "preempt", 72));
  CHECK_GE(pool.running_jobs(filler), 16 + 2);  // the old GPUs, and the reserve
  CHECK_EQ(pool.running_jobs(pool.submit(gpu_job("bob", "short", 2))), 2);
}

TEST_CASE("CRCV: the reserve grows as short jobs wait, up to eight GPUs") {
  SimulatedPool pool(crcv_site());
  const size_t first = fill_with_long_jobs(pool);
  pool.pass(1h);
  const size_t favoured = pool.submit(gpu_job("dave", "regular", 6));
  const size_t brief = pool.submit(gpu_job("alice", "short", 12));
  CHECK_EQ(pool.running_jobs(brief), 2);
  pool.finish(first, 8);
  CHECK_EQ(pool.running_jobs(brief), 8);
  CHECK_EQ(pool.running_jobs(favoured), 2);
}

TEST_CASE("CRCV: near a deadline the caps are tighter, and lift by themselves") {
  Site site = crcv_site();
  site.now = parse_timestamp("2027-03-07T23:00", kNoon).value();
  SimulatedPool pool(site);
  const size_t jobs = pool.submit(gpu_job("alice", "regular", 20));
  CHECK_EQ(pool.running_jobs(jobs), 8);
  CHECK_EQ(pool.reason(jobs).limit, "deadline");
  pool.pass(1h);
  CHECK_EQ(pool.running_jobs(jobs), 15);
}

TEST_CASE("CRCV: GPUs can be reserved for one paper") {
  Site site = crcv_site();
  REQUIRE_EQ(site.run("sacctmgr add account paper Parent=crcv\nsacctmgr add user dave Account=paper"), "");
  REQUIRE_EQ(
      site.reserve("ReservationName=paper StartTime=now Duration=7-0 TRES=gres/gpu=8 PartitionName=hpc Accounts=paper"),
      "");
  SimulatedPool pool(site);
  for (const char* user : {"alice", "bob", "carol"}) pool.submit(gpu_job(user, "short", 25));
  CHECK_EQ(pool.held("gres/gpu", [](const JobFacts&) { return true; }), 48);
  Job job = gpu_job("dave", "short", 8);
  job.reservation = "paper";
  CHECK_NE(pool.site.refusal(job), "");
  job.account = "paper";
  CHECK_EQ(pool.running_jobs(pool.submit(job)), 8);
}

TEST_CASE("CRCV: a day job is safe for 24 hours and preemptable after, and a regular job never is") {
  SimulatedPool pool(crcv_site());
  const size_t day = fill_with_long_jobs(pool, "day");
  const size_t waiting = pool.submit(gpu_job("dave", "regular", 2));
  pool.pass(24h - 1s);
  CHECK_EQ(pool.running_jobs(waiting), 0);
  pool.pass(2s);
  CHECK_EQ(pool.running_jobs(waiting), 2);
  pool.pass(30 * 24h);
  CHECK_EQ(pool.running_jobs(day), 13);
  CHECK_EQ(pool.gpus_of("bob") + pool.gpus_of("carol"), 30);
}

TEST_CASE("CRCV: 15 regular, 15 day, and 20 of both in any mix") {
  for (const int regular : {0, 5, 12, 15}) {
    SimulatedPool pool(crcv_site());
    if (regular > 0) pool.submit(gpu_job("alice", "regular", regular));
    CHECK_EQ(pool.running_jobs(pool.submit(gpu_job("alice", "day", 30))), std::min(15, 20 - regular));
  }
}

TEST_CASE("CRCV: short jobs go on to 25 GPUs, and longer jobs wait until they end") {
  SimulatedPool pool(crcv_site());
  CHECK_EQ(pool.running_jobs(pool.submit(gpu_job("bob", "short", 25))), 25);
  CHECK_NE(pool.site.refusal(gpu_job("bob", "short", 1, 1, 5h + 1s)), "");
  pool.submit(gpu_job("alice", "regular", 15));
  const size_t day = pool.submit(gpu_job("alice", "day", 9));
  CHECK_EQ(pool.running_jobs(pool.submit(gpu_job("alice", "short", 5))), 5);
  CHECK_EQ(pool.site.blocker(gpu_job("bob", "short"), {gpu_job("bob", "regular", 15), gpu_job("bob", "short", 10)})
               .value_or(Blocker{})
               .limit,
           "all_gpus");
  pool.finish(day, 2);
  CHECK_EQ(pool.running_jobs(day), 3);
  CHECK_EQ(pool.reason(day).limit, "long_gpus");
  pool.pass(5h);
  CHECK_EQ(pool.running_jobs(day), 5);
}

}  // namespace allot::testing
