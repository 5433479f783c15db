#include "startd_agent/shepherd/steps/step_placement.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/step_layout.h"
#include "schema/resources/amount.h"

namespace allot::agent {
namespace {

// On one machine. It is Slurm's MaxTasksPerNode.
constexpr int64_t kMostOvercommittedTasks = 512;

struct Berth {
  std::string machine;
  int64_t room = 0;       // in tasks
  std::vector<int> gpus;  // those that the step may have, best first
  int tasks = 0;
};

Result<std::vector<const ClaimPart*>> eligible_parts(const Claim& claim, const StepLaunch& step) {
  std::vector<const ClaimPart*> parts;
  for (const ClaimPart& part : claim.parts) {
    const bool wanted = step.only_on.empty() || contains(step.only_on, part.machine);
    if (wanted && !contains(step.not_on, part.machine)) parts.push_back(&part);
  }
  for (const std::string& name : step.only_on) {
    if (std::none_of(claim.parts.begin(), claim.parts.end(), [&](auto& part) { return part.machine == name; })) {
      return fail("job {} does not run on {}", to_string(claim.job), printable(name));
    }
  }
  if (std::ssize(parts) < std::max(step.machines, 1)) {
    return fail("the step needs {} of the job's machines, and may use {}", std::max(step.machines, 1), parts.size());
  }
  return parts;
}

// Those of the step's type. It gets those that other steps hold only if it overlaps, and then last.
std::vector<int> gpus_on(const ClaimPart& part, const StepLaunch& step, const std::set<int>& busy) {
  std::vector<int> gpus;
  int index = 0;
  for (const Device& device : part.devices) {
    if (device.resource != "gres/gpu") continue;
    if (step.gpu_type.empty() || device.type == step.gpu_type) gpus.push_back(index);
    ++index;
  }
  const auto held = std::stable_partition(gpus.begin(), gpus.end(), [&](int gpu) { return !busy.contains(gpu); });
  if (cpus_held_by_task(step) > 0) gpus.erase(held, gpus.end());
  return gpus;
}

Berth berth_on(const ClaimPart& part, const StepLaunch& step, int64_t busy_cpus, const std::set<int>& busy_gpus) {
  int64_t room = (amount_of(part.resources, "cpu").ceil() - busy_cpus) / std::max(step.cpus_per_task, 1);
  if (step.overcommit && room > 0) room = std::max(room, kMostOvercommittedTasks);
  if (step.tasks_per_machine > 0) room = std::min<int64_t>(room, step.tasks_per_machine);
  std::vector<int> gpus = gpus_on(part, step, busy_gpus);
  if (step.gpus_per_task > 0) room = std::min(room, std::ssize(gpus) / step.gpus_per_task);
  const int fewest_gpus = step.tasks == 1 || step.machines == 1 ? step.gpus_in_all : std::min(step.gpus_in_all, 1);
  if (std::ssize(gpus) < std::max(step.gpus_per_machine.value_or(0), fewest_gpus)) room = 0;
  return {part.machine, room, std::move(gpus)};
}

// Empty if they do not fit. Without a number of machines, it uses as many as it can, up to `most`.
std::vector<Berth> deal_tasks(std::vector<Berth> berths, int64_t tasks, int machines, int64_t most) {
  std::erase_if(berths, [](const Berth& berth) { return berth.room <= 0; });
  if (std::ssize(berths) < machines || machines > most) return {};
  while (std::ssize(berths) > (machines > 0 ? machines : most)) {
    const auto tightest = std::min_element(berths.rbegin(), berths.rend(),
                                           [](const Berth& a, const Berth& b) { return a.room < b.room; });
    berths.erase(std::next(tightest).base());
  }
  for (int64_t left = tasks, before = 0; left > 0;) {
    if (std::exchange(before, left) == left) return {};
    for (Berth& berth : berths) {
      if (left == 0 || berth.tasks == berth.room) continue;
      ++berth.tasks;
      --left;
    }
  }
  return berths;
}

// False if there are too few.
bool deal_gpus(const StepLaunch& step, const std::vector<Berth>& berths, std::vector<StepShare>& shares) {
  int64_t left = step.gpus_in_all;
  for (size_t i = 0; i < shares.size(); ++i) {
    const int count = std::max(step.gpus_per_machine.value_or(0), berths[i].tasks * std::max(step.gpus_per_task, 0));
    shares[i].gpus.assign(berths[i].gpus.begin(), berths[i].gpus.begin() + count);
    left -= count;
  }
  for (int64_t before = 0; left > 0;) {
    if (std::exchange(before, left) == left) return false;
    for (size_t i = 0; i < shares.size() && left > 0; ++i) {
      if (shares[i].gpus.size() == berths[i].gpus.size()) continue;
      shares[i].gpus.push_back(berths[i].gpus[shares[i].gpus.size()]);
      --left;
    }
  }
  return true;
}

// A machine that has all of its tasks is passed over.
void number_in_turn(std::vector<StepShare>& shares, int64_t tasks, int plane) {
  for (int rank = 0; rank < tasks;) {
    for (StepShare& share : shares) {
      for (int i = 0; i < plane && std::ssize(share.ranks) < share.tasks; ++i) share.ranks.push_back(rank++);
    }
  }
}

std::vector<StepShare> share_out(const StepLaunch& step, std::vector<Berth> berths, int64_t tasks) {
  const int64_t most = step.gpus_in_all > 0 ? std::min<int64_t>(tasks, step.gpus_in_all) : tasks;
  berths = deal_tasks(std::move(berths), tasks, static_cast<int>(std::min<int64_t>(step.machines, tasks)), most);
  std::vector<StepShare> shares;
  int first = 0;
  for (const Berth& berth : berths) {
    shares.push_back({berth.machine, first, berth.tasks});
    first += berth.tasks;
  }
  if (shares.empty() || !deal_gpus(step, berths, shares)) return {};
  if (step.plane > 0) number_in_turn(shares, tasks, step.plane);
  return shares;
}

// Whether the step is the one that the scheduler shared the job's machines out for.
bool follows_claim(const StepLaunch& step, const std::vector<const ClaimPart*>& parts, int64_t tasks) {
  for (const ClaimPart* part : parts) {
    if (part->tasks <= 0 || berth_on(*part, step, 0, {}).room < part->tasks) return false;
    tasks -= part->tasks;
  }
  return tasks == 0 && (step.machines <= 0 || step.machines == std::ssize(parts));
}

std::string gpus_asked(const StepLaunch& step) {
  const std::string gpus = step.gpu_type.empty() ? "GPUs" : printable(step.gpu_type) + " GPUs";
  if (step.gpus_per_task > 0) return fmt::format(" and {} {}", step.gpus_per_task, gpus);
  if (step.gpus_in_all > 0) return fmt::format(", with {} {} in all", step.gpus_in_all, gpus);
  const int each = step.gpus_per_machine.value_or(0);
  return each > 0 ? fmt::format(", with {} {} on each machine", each, gpus) : "";
}

}  // namespace

Result<std::vector<StepShare>> place_step(const Claim& claim, int job_tasks, const StepLaunch& step,
                                          const BusyCpus& busy, const BusyGpus& busy_gpus) {
  ALLOT_ASSIGN(const std::vector<const ClaimPart*> parts, eligible_parts(claim, step));
  const int64_t machines = step.machines > 0 ? step.machines : std::ssize(parts);
  const bool whole_job = step.machines <= 0 && parts.size() == claim.parts.size() && job_tasks > 0;
  const int64_t tasks = step.tasks > 0               ? step.tasks
                        : step.tasks_per_machine > 0 ? step.tasks_per_machine * machines
                        : whole_job                  ? job_tasks
                                                     : machines;
  const bool as_claimed = follows_claim(step, parts, tasks);
  std::vector<Berth> alone;
  std::vector<Berth> beside_others;
  int64_t room = 0;
  for (const ClaimPart* part : parts) {
    const auto cpus = cpus_held_by_task(step) == 0 ? busy.end() : busy.find(part->machine);
    const auto gpus = busy_gpus.find(part->machine);
    alone.push_back(berth_on(*part, step, 0, {}));
    beside_others.push_back(berth_on(*part, step, cpus == busy.end() ? 0 : cpus->second,
                                     gpus == busy_gpus.end() ? std::set<int>{} : gpus->second));
    room += alone.back().room;
    if (as_claimed) beside_others.back().room = std::min<int64_t>(beside_others.back().room, part->tasks);
  }
  if (share_out(step, std::move(alone), tasks).empty()) {
    return fail(
        "Unable to create step for job {}: More processors requested than permitted ({} tasks of {} CPUs{}; {})",
        claim.job.cluster, tasks, std::max(step.cpus_per_task, 1), gpus_asked(step),
        room >= tasks && step.gpus_in_all > 0 ? "its machines cannot share the GPUs out so"
                                              : fmt::format("the job has room for {}", room));
  }
  return share_out(step, std::move(beside_others), tasks);
}

bool is_sound_place(const Claim& claim, const StepLaunch& step, const StepPlace& place) {
  std::set<int> ranks;
  std::set<std::string> machines;
  for (const StepShare& share : place.shares) {
    const auto part = std::ranges::find(claim.parts, share.machine, &ClaimPart::machine);
    if (part == claim.parts.end() || !machines.insert(share.machine).second) return false;
    const Berth berth = berth_on(*part, {.overcommit = step.overcommit}, 0, {});
    const auto is_held = [&](int gpu) { return gpu >= 0 && gpu < std::ssize(berth.gpus); };
    if (share.tasks < 1 || share.tasks > berth.room || share.first_task != std::ssize(ranks)) return false;
    if (!std::ranges::all_of(share.gpus, is_held)) return false;
    for (const int rank : ranks_of(share)) ranks.insert(rank);
  }
  return !ranks.empty() && *ranks.begin() == 0 && std::ssize(ranks) == count_tasks(place) &&
         *ranks.rbegin() == std::ssize(ranks) - 1;
}

int64_t cpus_held_by_task(const StepLaunch& step) {
  return step.overlap || step.terminal ? 0 : std::max(step.cpus_per_task, 1);
}

}  // namespace allot::agent
