#include "tests/unit/scheduler/random_site.h"

#include <cstdlib>

#include <fmt/format.h>

namespace allot::negotiator::test {

namespace {

uint64_t seed_from(const char* variable, uint64_t usual) {
  const char* asked = std::getenv(variable);
  return asked == nullptr ? usual : std::stoull(asked);
}

}  // namespace

uint64_t first_seed() {
  return seed_from("ALLOT_FIRST_SEED", 1);
}

uint64_t last_seed(uint64_t usual) {
  return seed_from("ALLOT_LAST_SEED", usual);
}

std::string random_order(Dice& dice) {
  const char* const multifactor =
      "SchedulerType=sched/backfill\nPriorityType=priority/multifactor\n"
      "PriorityWeightFairshare=100\nPriorityWeightJobSize=50";
  return dice.pick({"EARMARK_AFTER = 30", "SchedulerType=sched/backfill",
                    "SchedulerType=sched/builtin\nPriorityType=priority/basic",
                    "SchedulerType=sched/backfill\nPriorityType=priority/basic\nEARMARK_DEPTH = 3", multifactor});
}

Site random_site(Dice& dice, const Features& features, const std::string& order) {
  std::string config = order + "\nPriorityDecayHalfLife=0\nNodeName=n[1-3] CPUs=4 RealMemory=8G\n";
  config += fmt::format("NodeName=b[1-2] CPUs={} RealMemory=16G Features=big\n", dice.between(5, 8));
  config +=
      fmt::format("NodeName=g[1-2] CPUs=6 RealMemory=8G Gres={}\n", features.typed_gpus ? "gpu:a:2,gpu:k:1" : "gpu:3");
  config += fmt::format("PartitionName=all Nodes=ALL\nPartitionName=some Nodes=n1,b1,g1 PriorityTier={}\n",
                        dice.between(1, 2));
  config += fmt::format("X_LIMIT = {}\n", dice.between(2, 5));
  config += fmt::format("Y_LIMIT = {}\n", dice.between(1, 3));
  if (features.caps) {
    config += fmt::format("LimitName=cpus Per=user Max=cpu:{}\n", dice.between(6, 20));
    config += fmt::format("LimitName=lows Per=pool Qos=low Max=jobs:{}\n", dice.between(2, 12));
  }
  if (features.caps && features.typed_gpus) config += "LimitName=dear Per=user Max=gres/gpu:a:1\n";
  if (features.reservations && dice.one_in(2))
    config += "ReserveName=short JobsUnder=0:01:00 Min=gres/gpu:1 Max=gres/gpu:3\n";
  if (features.preemption) {
    config +=
        fmt::format("PreemptType={}\nPreemptMode=REQUEUE\n", dice.pick({"preempt/qos", "preempt/partition_prio"}));
    config += "X_LIMIT_PREEMPTS = true\n";
  }
  if (features.licence_rules) {
    config += fmt::format("X_LIMIT_SHARES = apollo:{}, gemini:2\nX_LIMIT_PREEMPTS = {}\n", dice.between(1, 4),
                          dice.one_in(2));
  }
  if (features.site_rules && dice.one_in(2)) {
    config +=
        "GROUP_NAMES = lab, lab.x, lab.y\nGROUP_QUOTA_lab = 16\nGROUP_QUOTA_DYNAMIC_lab.x = 0.5\nGROUP_QUOTA_lab.y = "
        "6\nGROUP_ACCEPT_SURPLUS_lab.x = true\n";
  }
  if (features.site_rules && dice.one_in(2))
    config += fmt::format("LimitName=nodes Per=user Max=node:{}\n", dice.between(2, 4));
  if (features.uneven_jobs) config.insert(config.find("\nNodeName=b["), " Features=small");
  Site site(config);
  Accounts& accounts = site.policy.accounts;
  accounts.qos["low"] = {.name = "low", .preempt_exempt_time = Seconds(dice.one_in(2) ? 0 : 40)};
  accounts.qos["high"] = {.name = "high", .priority = dice.between(0, 1), .preempts = {"low"}};
  if (features.reservations) {
    const WallTime start = site.now + Seconds(dice.between(0, 200));
    accounts.reservations["nodes"] = {
        .name = "nodes", .start = start, .duration = 150s, .nodes = {"n2", "b2"}, .whole_nodes = true};
    accounts.reservations["bits"] = {.name = "bits",
                                     .start = start + 50s,
                                     .duration = 200s,
                                     .resources = {{"cpu", Amount::whole(4)}, {"license/x", Amount::whole(1)}}};
  }
  if (features.licence_rules && dice.one_in(2)) {
    accounts.reservations["magnet"] = {.name = "magnet",
                                       .start = site.now + 30s,
                                       .duration = 300s,
                                       .resources = {{"license/y", Amount::whole(1)}},
                                       .users = {"alice", "bob"},
                                       .flags = {"MAGNETIC"}};
  }
  if (features.site_rules) {
    PartitionSpec& some = site.policy.settings.partitions.back();
    if (dice.one_in(3)) some.max_cpus_per_node = 6;
    some.exclusive_user = dice.one_in(3);
    accounts.qos["low"].preempts_within = dice.one_in(2);
    if (dice.one_in(3))
      accounts.accounts["apollo"] = {
          .name = "apollo", .parent = "root", .association = {.account = "apollo", .shares = 3}};
    if (features.reservations && dice.one_in(2)) accounts.reservations["bits"].resources["gres/gpu"] = Amount::whole(2);
  }
  if (features.resource_pools) {
    accounts.pools["A"] = {"A", 3};
    accounts.pools["B"] = {"B", 2};
    accounts.parameters = {true, dice.one_in(3), dice.one_in(2)};
  }
  site.reload();
  return site;
}

Job random_job(Dice& dice, const Features& features) {
  Job job{.user = dice.pick({"alice", "bob", "carol", "dave"}), .count = dice.between(1, 4)};
  job.size = fmt::format("cpu={}", dice.one_in(2) ? 1 : dice.between(1, 6));
  job.size += fmt::format(",mem={}G", dice.one_in(2) ? 1 : dice.between(1, 9));
  if (dice.one_in(4))
    job.size += fmt::format(",gres/gpu{}",
                            features.typed_gpus ? dice.pick({"=1", "=2", ":a=1", ":k=1"}) : dice.pick({"=1", "=2"}));
  if (dice.one_in(3)) job.tokens = dice.pick({"x", "x:2", "y", "x,y", "y:0.5", "x:4"});
  if (!features.endless_jobs || !dice.one_in(4)) job.time = Seconds(10 * dice.between(1, 20));
  job.partition = dice.pick({"all", "all", "some"});
  job.qos = dice.pick({"normal", "low", "low", "high"});
  job.priority = dice.one_in(5) ? dice.between(-1, 1) : 0;
  if (dice.one_in(8)) job.more.features = "big";
  if (features.resource_pools) job.pool = dice.pick({"A", "B", "Default"});
  if (features.reservations && dice.one_in(6)) job.reservation = dice.pick({"nodes", "bits"});
  if (features.wide_jobs && dice.one_in(5)) job.more.machines = static_cast<int32_t>(dice.between(2, 3));
  if (features.wide_jobs) job.more.exclusive = dice.one_in(12);
  if (features.partition_lists && dice.one_in(6)) job.more.other_partitions = {job.partition == "all" ? "some" : "all"};
  if (features.licence_rules) {
    job.account = dice.pick({"apollo", "gemini", "root"});
    if (dice.one_in(4)) job.tokens = dice.pick({"x|y", "y|x:2", "x:2", "x"});
  }
  if (features.site_rules) job.more.facts.accounting_group = dice.pick({"", "lab.x", "lab.y"});
  if (features.fractions && dice.one_in(4)) {
    job.size = fmt::format("cpu=1,mem=1G,gres/gpu{}={}", features.typed_gpus && dice.one_in(3) ? ":a" : "",
                           dice.pick({"0.25", "0.3", "0.5", "0.6"}));
  }
  if (features.uneven_jobs && dice.one_in(4)) make_uneven(dice, job);
  return job;
}

void make_uneven(Dice& dice, Job& job) {
  Spread& spread = job.more.spread.emplace();
  job.more.machines = spread.min_machines = dice.one_in(3) ? 2 : 1;
  const int64_t cpus = dice.one_in(4) ? 2 : 1;
  job.size = fmt::format("cpu={},mem=1G", cpus);
  if (!dice.one_in(5)) {
    spread.units = dice.between(2, 12);
    spread.tasks_in_unit = 1;
    spread.per_unit["cpu"] = Amount::whole(cpus);
    if (dice.one_in(2)) spread.per_unit["mem"] = Amount::whole(1024);
    if (dice.one_in(6)) spread.units_per_machine = 3;
  }
  if (spread.units > 0 && dice.one_in(6)) {
    job.size += ",gres/gpu=1";
    spread.units = dice.between(2, 4);
    spread.per_unit["gres/gpu"] = Amount::whole(1);
  }
  if (spread.units == 0 || dice.one_in(3))
    spread.max_machines = spread.min_machines + static_cast<int32_t>(dice.between(0, 2));
  spread.contiguous = dice.one_in(6);
  job.more.features = dice.one_in(6) ? "[small|big]" : "";
  if (dice.one_in(8)) job.more.required_nodes = {"b1"};
}

ClaimId random_claim(Dice& dice, const Site& site) {
  return std::next(site.claims.begin(), dice.between(0, std::ssize(site.claims) - 1))->first;
}

ClaimId random_end(Dice& dice, const Site& site) {
  return !site.victims.empty() && dice.one_in(2) ? site.victims.begin()->first : random_claim(dice, site);
}

void change_a_token_limit(Dice& dice, Site& site) {
  const std::string token = dice.pick({"x", "y"});
  site.policy.settings.tokens.limits.at(token).maximum = Amount::whole(dice.between(1, 5));
  site.reload();
}

void disturb(Dice& dice, Site& site) {
  if (dice.one_in(8)) {
    const std::string machine = dice.pick({"n1", "n2", "n3", "b1", "b2", "g1", "g2"});
    site.set_open(machine, !dice.one_in(3));
  }
  if (dice.one_in(6) && !site.demands.empty()) site.remove(dice.between(1, std::ssize(site.demands)));
  if (dice.one_in(12)) change_a_token_limit(dice, site);
}

}  // namespace allot::negotiator::test
