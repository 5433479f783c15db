#include "submit/core/job/job_spread.h"

#include <algorithm>

#include "schema/resources/amount.h"
#include "schema/resources/features.h"
#include "schema/resources/gres.h"
#include "schema/resources/spread.h"

namespace allot::submit {
namespace {

Amount figure_times(const Ad& ad, attr::Name name, int64_t times) {
  return amount_on_machines("", Amount::whole(std::clamp<int64_t>(number_of(ad, name), 0, kLargestAmount.floor())),
                            times);
}

// Where the job's GPUs follow its tasks, its Gres has those of one unit.
Status divide_into_units(const Ad& ad, const Request& request, Spread& spread) {
  const int64_t tasks = number_of(ad, attr::kNumTasks);
  if (given(ad, attr::kNumTasks) != nullptr && (tasks < 1 || tasks > INT32_MAX))
    return fail("{} must be from 1 to {}", attr::kNumTasks, INT32_MAX);
  const std::string all_gpus = text_of(ad, attr::kGpusPerJob);
  const bool gpus_follow = !all_gpus.empty() || !text_of(ad, attr::kGpusPerTask).empty();
  const int64_t gpus = gpus_follow ? amount_of(request.per_machine, "gres/gpu").floor() : 0;
  spread.units = tasks;
  if (const auto item = parse_gres_item(all_gpus); item && gpus > 0) spread.units = item->count.floor() / gpus;
  if (spread.units == 0 || tasks % spread.units != 0)
    return fail("{} = \"{}\" does not divide into the job's {} and its {} tasks", attr::kGpusPerJob,
                printable(all_gpus), attr::kGres, tasks);
  spread.tasks_in_unit = static_cast<int32_t>(tasks / spread.units);
  if (tasks > 0)
    spread.units_per_machine = std::max<int64_t>(number_of(ad, attr::kTasksPerNode), 0) / spread.tasks_in_unit;

  for (const auto& [resource, amount] : request.per_machine) {
    if (gpus > 0 && (resource == "gres/gpu" || resource.starts_with("gres/gpu:"))) spread.per_unit[resource] = amount;
  }
  const Amount cpus = std::max({Amount::whole(spread.tasks_in_unit), figure_times(ad, attr::kCpusPerGpu, gpus),
                                figure_times(ad, attr::kCpusPerTask, spread.tasks_in_unit)});
  spread.per_unit["cpu"] = cpus;
  const Amount memory = request.memory_per_cpu ? amount_on_machines("mem", *request.memory_per_cpu, cpus.ceil())
                                               : figure_times(ad, attr::kMemoryPerGpu, gpus);
  if (memory > Amount{} && request.per_machine.contains("mem")) spread.per_unit["mem"] = memory;
  return {};
}

}  // namespace

Result<std::optional<Spread>> spread_of(const Ad& ad, const Request& request) {
  Spread spread{
      .min_machines = request.machines, .max_machines = request.machines, .contiguous = flag_of(ad, attr::kContiguous)};
  if (given(ad, attr::kMaxNodes) == nullptr) {
    const bool are_related = request.machines > 1 && (spread.contiguous || !feature_choices(request.features).empty());
    return are_related ? std::optional(spread) : std::nullopt;
  }
  const int64_t most = number_of(ad, attr::kMaxNodes);
  const bool has_units = given(ad, attr::kNumTasks) != nullptr || !text_of(ad, attr::kGpusPerJob).empty();
  if (most > kMostMachines || (most < request.machines && (most != 0 || !has_units)))
    return fail("{} = {} must be from {} = {} to {}", attr::kMaxNodes, most, attr::kNumNodes, request.machines,
                kMostMachines);
  spread.max_machines = static_cast<int32_t>(most);
  if (has_units) ALLOT_TRY(divide_into_units(ad, request, spread));
  return std::optional(std::move(spread));
}

}  // namespace allot::submit
