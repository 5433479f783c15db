#include "tests/benchmarks/core/workload.h"

#include <array>

#include "config/accounts/edit.h"
#include "config/settings.h"

namespace allot::benchmark {
namespace {

constexpr std::array kQosNames{"normal", "day", "short"};
constexpr int64_t kLevels = 5;
// Every fifth kind of machine has GPUs.
constexpr int64_t kGpuKindEvery = 5;

StoredLimit cap(const std::string& name, const std::string& resource, int64_t maximum) {
  return {.name = name, .resource = resource, .maximum = Amount::whole(maximum), .dialect = Dialect::slurm};
}

}  // namespace

Scale Scale::tenth() const {
  Scale small = *this;
  for (int64_t* figure : {&small.machines, &small.kinds, &small.groups, &small.users, &small.accounts, &small.limits})
    *figure /= 10;
  return small;
}

Workload::Workload(const Scale& scale) : scale_(scale) {
  Policy policy{.settings = config::default_settings(), .accounts = config::initial_accounts()};
  policy.settings.earmark.after = {};
  if (scale.fair_tree) {
    policy.settings.priority.type = PriorityType::multifactor;
    policy.settings.priority.weight_fair_share = 100'000;
    policy.settings.priority.weight_age = policy.settings.priority.weight_qos = 1000;
  }
  for (int64_t i = 0; i < scale.limits; ++i) {
    policy.settings.tokens.limits[fmt::format("licence{}", i)].maximum = Amount::whole(10 + i % 40);
  }
  policy.settings.tokens.limits["only"].maximum = Amount::whole(1);
  if (scale.accounts > 0) add_accounts(policy.accounts);
  add_machines();
  rules_ = std::make_shared<config::Rulebook>(std::move(policy));
}

void Workload::add_machines() {
  for (int64_t i = 0; i < scale_.machines; ++i) {
    const int64_t kind = i % scale_.kinds;
    const int64_t cpus = std::array{32, 16, 24, 32, 64}.at(kind % 5);
    Slot slot{.id = 1,
              .partitionable = true,
              .capacity = {{"cpu", Amount::whole(cpus)}, {"mem", Amount::whole(cpus * 4096 + kind)}}};
    for (int gpu = 0; gpu < 4 && kind % kGpuKindEvery == 0; ++gpu) {
      slot.capacity["gres/gpu"] += Amount::whole(1);
      slot.devices.push_back({"gres/gpu", "", std::to_string(gpu)});
    }
    machines_.push_back({.name = fmt::format("n{}", i), .features = {fmt::format("kind{}", kind)}, .slots = {slot}});
  }
}

// Users belong to the accounts of the lowest level, which are half of all.
std::string Workload::account_of(int64_t user) const {
  return scale_.accounts == 0 ? "root" : fmt::format("level{}_{}", kLevels - 1, user % (scale_.accounts / 2));
}

void Workload::add_accounts(Accounts& accounts) const {
  for (const char* name : kQosNames) accounts.qos[name] = {.name = name, .limits = {cap("MaxTRESPerUser", "cpu", 200)}};
  for (int64_t level = 0; level < kLevels; ++level) {
    const auto width_of = [&](int64_t at) { return std::max<int64_t>(scale_.accounts >> (kLevels - at), 1); };
    for (int64_t i = 0; i < width_of(level); ++i) {
      const std::string name = fmt::format("level{}_{}", level, i);
      const int64_t cpus = 2 * scale_.machines * 34 / width_of(level);
      accounts.accounts[name] = {
          .name = name,
          .parent = level == 0 ? "root" : fmt::format("level{}_{}", level - 1, i % width_of(level - 1)),
          .association = {.account = name, .limits = {cap("GrpTRES", "cpu", cpus), cap("GrpJobs", "jobs", cpus)}}};
    }
  }
  for (int64_t i = 0; i < scale_.users; ++i) {
    const std::string name = fmt::format("user{}", i);
    accounts.users[name] = {
        .name = name, .default_account = account_of(i), .associations = {{.account = account_of(i), .user = name}}};
  }
}

Demand Workload::next_group(WallTime now) {
  const int64_t number = ++groups_made_;
  const int64_t user = below(scale_.users);
  const int64_t cpus = std::array{1, 1, 1, 1, 1, 1, 1, 2, 4, 8}.at(below(10));
  const int64_t qos = below(std::ssize(kQosNames));
  Request request{.facts = {.user = fmt::format("user{}", user),
                            .account = account_of(user),
                            .qos = kQosNames.at(scale_.accounts == 0 ? 0 : qos),
                            .time_limit = Seconds(3600 * (1 + below(8)))},
                  .per_machine = {{"cpu", Amount::whole(cpus)}, {"mem", Amount::whole(cpus * 1024 * (1 + below(4)))}},
                  .machines = 1};
  const int64_t hardware = below(10);
  if (hardware == 0) request.per_machine["gres/gpu"] = Amount::whole(1);
  if (hardware >= 7) request.features = fmt::format("kind{}", below(scale_.kinds));
  if (below(2) == 0 && scale_.limits > 0)
    request.tokens[fmt::format("license/licence{}", below(scale_.limits))] = Amount::whole(1);
  if (scale_.queue == Queue::one_licence) request.tokens = {{"license/only", Amount::whole(1)}};
  if (scale_.queue == Queue::all_differ_in_memory) {
    // From 2 to 34 GiB, so that memory is what runs out. The multiplier is odd, and so repeats no size.
    constexpr int64_t kSizes = 1 << 20;
    request.per_machine["mem"] = Amount::whole(2048) + Amount{number * 648'055 % kSizes * 312};
  }
  return {static_cast<GroupId>(number), scale_.jobs_in_group, number, 0, now, now, 0, 0, std::move(request)};
}

Millis Workload::run_time(const JobFacts& facts) {
  const int64_t limit = Millis(facts.time_limit.value_or(Seconds(1))).count();
  return Millis(limit / 10 + below(limit - limit / 10));
}

}  // namespace allot::benchmark
