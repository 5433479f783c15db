#include "tools/native/pool_tables.h"

#include <algorithm>
#include <map>

#include "schema/base/text.h"
#include "schema/jobs/job_id.h"
#include "schema/json/reports.h"
#include "schema/resources/amount.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

constexpr size_t kHoldersNamed = 5;

std::string gauge_bar(Amount used, Amount maximum) {
  constexpr int64_t kWidth = 10;
  const double share = used >= maximum ? 1 : used.real() / maximum.real();
  // Neither empty nor full unless it truly is.
  const int64_t filled =
      share >= 1 ? kWidth : std::max<int64_t>(static_cast<int64_t>(share * kWidth), used.ticks > 0 ? 1 : 0);
  return "[" + std::string(filled, '#') + std::string(kWidth - filled, '.') + "]";
}

std::string first_few(std::vector<std::string> items) {
  if (items.size() <= kHoldersNamed) return join(items, ", ");
  const size_t more = items.size() - kHoldersNamed;
  items.resize(kHoldersNamed);
  return fmt::format("{} and {} more", join(items, ", "), more);
}

}  // namespace

std::string limit_table(const LimitList& list) {
  Table rows = {{"LIMIT", "USED", "OUTSIDE", "MAX", "FREE", "", "WAITING", "OF", "FOR", "SET AT", "HELD BY", "NOTE"}};
  std::vector<LimitUse> all = list.limits;
  all.insert(all.end(), list.others.begin(), list.others.end());
  for (const LimitUse& use : all) {
    const Blocker& limit = use.limit;
    const auto figure = [&](Amount amount) { return resource_figure(limit.resource, amount); };
    const bool capped = limit.maximum && *limit.maximum != kLargestAmount;
    const Amount maximum = limit.maximum.value_or(kLargestAmount);
    const Amount taken = limit.used + use.outside.value_or(Amount{});
    rows.push_back({limit.limit, figure(limit.used), use.outside ? figure(*use.outside) : "",
                    limit.maximum || use.note.empty() ? figure(maximum) : "", capped ? figure(free_under(use)) : "",
                    capped ? gauge_bar(taken, maximum) : "", std::to_string(use.waiting),
                    limit.kind == BlockKind::token ? "" : limit.resource, limit.key, limit.origin,
                    holders_in_words(limit.holders), use.note});
  }
  return compact_table(std::move(rows));
}

std::string machine_table(const MachineList& list) {
  Table rows = {{"MACHINE", "STATE", "JOBS", "CPUS", "MEMORY", "GPUS", "SHARDS", "FEATURES", "REASON"}};
  for (const MachineStatus& status : list.machines) {
    const auto use = [&](std::string_view resource) {
      if (!status.capacity.contains(resource)) return std::string();
      return resource_figure(resource, amount_of(status.allocated, resource)) + "/" +
             resource_figure(resource, amount_of(status.capacity, resource));
    };
    const Machine& machine = status.record.machine;
    std::vector<std::string> reasons;
    if (status.record.drain_reason) reasons.push_back(*status.record.drain_reason);
    for (const GpuNote& note : machine.gpu_notes) {
      if (!note.fault.empty()) reasons.push_back(printable(fmt::format("GPU {} is out: {}", note.id, note.fault)));
    }
    rows.push_back({machine.name, std::string(machine_state(status)), std::to_string(status.jobs), use("cpu"),
                    use("mem"), use("gres/gpu"), use("gres/shard"), join(machine.features), join(reasons, "; ")});
  }
  return compact_table(std::move(rows));
}

std::string holders_in_words(const std::vector<Holder>& holders) {
  std::map<std::string, std::vector<std::string>> jobs_by_user;
  for (const Holder& holder : holders) jobs_by_user[holder.user].push_back(to_string(holder.job));
  std::vector<std::string> users;
  users.reserve(jobs_by_user.size());
  for (const auto& [user, jobs] : jobs_by_user) users.push_back(fmt::format("{} ({})", user, first_few(jobs)));
  return first_few(std::move(users));
}

std::vector<std::string> pool_problems(const PoolHealth& health) {
  std::vector<std::string> problems = health.problems;
  if (!health.granting && !health.awaited_submitters.empty())
    problems.push_back("no job starts until the submit daemons of " + join(health.awaited_submitters, ", ") +
                       " are back");
  return problems;
}

}  // namespace allot::tools::native
