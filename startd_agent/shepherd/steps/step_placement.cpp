#include "startd_agent/shepherd/steps/step_placement.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/amount.h"

namespace allot::agent {
namespace {

// On one machine. It is Slurm's MaxTasksPerNode.
constexpr int64_t kMostOvercommittedTasks = 512;

struct Berth {
  std::string machine;
  int64_t room = 0;  // in tasks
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

int64_t room_on(const ClaimPart& part, const StepLaunch& step, int64_t busy_cpus) {
  int64_t room = (amount_of(part.resources, "cpu").ceil() - busy_cpus) / std::max(step.cpus_per_task, 1);
  if (step.overcommit && room > 0) room = std::max(room, kMostOvercommittedTasks);
  if (step.gpus_per_task > 0) room = std::min(room, amount_of(part.resources, "gres/gpu").floor() / step.gpus_per_task);
  return step.tasks_per_machine > 0 ? std::min<int64_t>(room, step.tasks_per_machine) : room;
}

// Empty if they do not fit. Without a number of machines, it uses as many as it can.
std::vector<StepShare> deal_tasks(std::vector<Berth> berths, int64_t tasks, int machines) {
  std::erase_if(berths, [](const Berth& berth) { return berth.room <= 0; });
  if (std::ssize(berths) < machines) return {};
  while (std::ssize(berths) > (machines > 0 ? machines : tasks)) {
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
  std::vector<StepShare> shares;
  int first = 0;
  for (const Berth& berth : berths) {
    shares.push_back({berth.machine, first, berth.tasks});
    first += berth.tasks;
  }
  return shares;
}

}  // namespace

Result<std::vector<StepShare>> place_step(const Claim& claim, int job_tasks, const StepLaunch& step,
                                          const BusyCpus& busy) {
  ALLOT_ASSIGN(const std::vector<const ClaimPart*> parts, eligible_parts(claim, step));
  const int64_t machines = step.machines > 0 ? step.machines : std::ssize(parts);
  const bool whole_job = step.machines <= 0 && parts.size() == claim.parts.size() && job_tasks > 0;
  const int64_t tasks = step.tasks > 0               ? step.tasks
                        : step.tasks_per_machine > 0 ? step.tasks_per_machine * machines
                        : whole_job                  ? job_tasks
                                                     : machines;
  std::vector<Berth> alone;
  std::vector<Berth> beside_others;
  int64_t room = 0;
  for (const ClaimPart* part : parts) {
    const auto held = cpus_held_by_task(step) == 0 ? busy.end() : busy.find(part->machine);
    alone.push_back({part->machine, room_on(*part, step, 0)});
    beside_others.push_back({part->machine, room_on(*part, step, held == busy.end() ? 0 : held->second)});
    room += alone.back().room;
  }
  const int spread = static_cast<int>(std::min<int64_t>(step.machines, tasks));
  if (deal_tasks(std::move(alone), tasks, spread).empty()) {
    return fail(
        "Unable to create step for job {}: More processors requested than permitted ({} tasks of {} CPUs{}; "
        "the job has room for {})",
        claim.job.cluster, tasks, std::max(step.cpus_per_task, 1),
        step.gpus_per_task > 0 ? fmt::format(" and {} GPUs", step.gpus_per_task) : "", room);
  }
  return deal_tasks(std::move(beside_others), tasks, spread);
}

int64_t cpus_held_by_task(const StepLaunch& step) {
  return step.overlap || step.terminal ? 0 : std::max(step.cpus_per_task, 1);
}

}  // namespace allot::agent
