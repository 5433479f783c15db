#include "tools/native/top_screen.h"

#include <algorithm>
#include <map>

#include "schema/base/text.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/amount.h"
#include "tools/native/pool_tables.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

using Lines = std::vector<std::string>;

struct UserActivity {
  int64_t running = 0;
  int64_t waiting = 0;
  Tres held;
};

Lines lines_of(const std::string& text) {
  const std::vector<std::string_view> lines = split_exact(text, '\n');
  return {lines.begin(), lines.end() - 1};
}

std::string user_table(const std::map<std::string, UserActivity>& by_name) {
  std::vector<std::pair<std::string, UserActivity>> users(by_name.begin(), by_name.end());
  std::stable_sort(users.begin(), users.end(), [](const auto& a, const auto& b) {
    return std::pair(a.second.running, a.second.waiting) > std::pair(b.second.running, b.second.waiting);
  });
  Table rows = {{"USER", "RUNNING", "WAITING", "CPUS", "MEMORY", "GPUS"}};
  for (const auto& [name, user] : users) {
    std::vector<std::string> row = {name, std::to_string(user.running), std::to_string(user.waiting)};
    for (const std::string_view resource : {"cpu", "mem", "gres/gpu"})
      row.push_back(user.held.contains(resource) ? resource_figure(resource, amount_of(user.held, resource)) : "");
    rows.push_back(std::move(row));
  }
  return compact_table(std::move(rows));
}

std::string resource_pool_table(const ResourcePoolList& list) {
  Table rows = {{"POOL", "WEIGHT", "GUARANTEED", "ALLOCATED"}};
  for (const ResourcePoolUse& pool : list.pools)
    rows.push_back(
        {pool.name, std::to_string(pool.weight), std::to_string(pool.guaranteed), to_string(pool.allocated)});
  return plain_table(rows);
}

// A GPU that jobs share has a row for each.
std::string gpu_table(const PoolView& view, WallTime now) {
  std::map<std::pair<std::string, std::string>, std::vector<const Claim*>> holders;
  for (const Claim& claim : view.jobs.running) {
    for (const ClaimPart& part : claim.parts) {
      for (const Device& device : part.devices) {
        if (device.resource == "gres/gpu") holders[{part.machine, device.id}].push_back(&claim);
      }
    }
  }
  Table rows = {{"MACHINE", "GPU", "JOB", "USER", "STATE"}};
  for (const MachineStatus& status : view.machines.machines) {
    const Machine& machine = status.record.machine;
    for (const GpuNote& note : machine.gpu_notes) {
      const std::string state = note.fault.empty()
                                    ? "held, and idle since " + brief_date(note.idle_since.value_or(now), now)
                                    : "taken out: " + printable(note.fault);
      const std::vector<const Claim*>& claims = holders[{machine.name, note.id}];
      for (const Claim* claim : claims)
        rows.push_back({machine.name, printable(note.id), to_string(claim->job), claim->facts.user, state});
      if (claims.empty() && !note.fault.empty()) rows.push_back({machine.name, printable(note.id), "-", "-", state});
    }
  }
  return plain_table(rows);
}

std::string top_headline(const PoolView& view, const UserActivity& all, WallTime now) {
  Tres capacity;
  for (const MachineStatus& machine : view.machines.machines) {
    if (machine.responding) add_to(capacity, machine.capacity);
  }
  std::string line = fmt::format("{}  {} running, {} waiting", brief_date(now, now), all.running, all.waiting);
  for (const auto& [resource, label] : {std::pair("cpu", "CPUs"), {"mem", "memory"}, {"gres/gpu", "GPUs"}}) {
    if (!capacity.contains(resource)) continue;
    line += fmt::format("  {} {}/{}", label, resource_figure(resource, amount_of(all.held, resource)),
                        resource_figure(resource, amount_of(capacity, resource)));
  }
  return line;
}

// The most lines that any one table may have, so that all fit in `room`. Each has a blank line above it.
size_t longest_table_that_fits(const std::vector<Lines>& tables, size_t room) {
  constexpr size_t kFewestLines = 3;
  size_t most = kFewestLines;
  for (const Lines& table : tables) most = std::max(most, std::min(table.size(), room));
  for (; most > kFewestLines; --most) {
    size_t total = 0;
    for (const Lines& table : tables) total += 1 + std::min(table.size(), most);
    if (total <= room) break;
  }
  return most;
}

}  // namespace

std::string top_screen(PoolView view, WallTime now, size_t width, size_t height) {
  std::map<std::string, UserActivity> users;
  UserActivity all;
  for (const Claim& claim : view.jobs.running) {
    for (UserActivity* activity : {&users[claim.facts.user], &all}) {
      ++activity->running;
      add_to(activity->held, claim.charged);
    }
  }
  for (const QueuedJobs& queued : view.jobs.queued) {
    if (queued.waiting > 0) users[queued.facts.user].waiting += queued.waiting;
    all.waiting += queued.waiting;
  }
  std::stable_sort(view.limits.limits.begin(), view.limits.limits.end(), [](const LimitUse& a, const LimitUse& b) {
    return std::pair(a.waiting, a.limit.used.ticks > 0) > std::pair(b.waiting, b.limit.used.ticks > 0);
  });
  std::erase_if(view.limits.others, [](const LimitUse& use) { return use.limit.used == Amount{} && use.waiting == 0; });
  for (std::vector<LimitUse>* part : {&view.limits.limits, &view.limits.others}) {
    for (LimitUse& use : *part) use.limit.origin.clear();
  }
  std::stable_partition(view.machines.machines.begin(), view.machines.machines.end(), [](const MachineStatus& machine) {
    return !machine.responding || machine.record.drain_reason;
  });

  Lines screen = {top_headline(view, all, now)};
  for (const std::string& problem : pool_problems(view.health)) screen.push_back("! " + printable(problem));
  std::vector<Lines> tables = {lines_of(limit_table(view.limits)), lines_of(user_table(users)),
                               view.pools.pools.size() > 1 ? lines_of(resource_pool_table(view.pools)) : Lines(),
                               lines_of(gpu_table(view, now)), lines_of(machine_table(view.machines))};
  std::erase_if(tables, [](const Lines& table) { return table.size() < 2; });
  const size_t most = longest_table_that_fits(tables, height - std::min(height, screen.size()));
  for (Lines& table : tables) {
    if (table.size() > most) {
      table[most - 1] = fmt::format("and {} more", table.size() - most + 1);
      table.resize(most);
    }
    screen.emplace_back();
    screen.insert(screen.end(), table.begin(), table.end());
  }
  screen.resize(std::min(screen.size(), height));
  for (std::string& line : screen) line = shortened(line, width);
  return join(screen, "\n");
}

}  // namespace allot::tools::native
