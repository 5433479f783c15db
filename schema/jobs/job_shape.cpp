#include "schema/jobs/job_shape.h"

#include <algorithm>

#include "schema/jobs/job_attributes.h"
#include "schema/resources/amount.h"
#include "schema/resources/gres.h"
#include "schema/resources/spread.h"

namespace allot {
namespace {

int64_t divide_up(int64_t amount, int64_t parts) {
  return (amount + parts - 1) / parts;
}

// Stops at a figure that no pool has, and that the daemon refuses.
int64_t bounded_product(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kLargestAmount.floor() : std::min(product, kLargestAmount.floor());
}

// The tasks of the whole job, where an option other than the number of machines decides them.
std::optional<int64_t> stated_tasks(const JobShape& shape) {
  if (shape.tasks || shape.gpus.empty()) return shape.tasks;
  if (shape.tasks_per_gpu) return bounded_product(*shape.tasks_per_gpu, count_gpus(shape.gpus));
  if (!shape.gpus_per_task.empty()) return divide_up(count_gpus(shape.gpus), count_gpus(shape.gpus_per_task));
  return std::nullopt;
}

// Of the options that ask for GPUs, the one that needs the most is met. Its type is any that one of them names.
std::vector<GresCount> gres_on_each(const JobShape& shape, int64_t machines, int64_t tasks_on_each) {
  std::vector<GresCount> gres = shape.gres;
  const auto meet = [&](std::vector<GresCount> gpus, int64_t times, int64_t parts) {
    for (GresCount& item : gpus) item.count = divide_up(bounded_product(item.count, times), parts);
    const auto typed = [](const GresCount& item) { return item.name.starts_with("gpu:"); };
    const bool more = count_gpus(gpus) > count_gpus(gres);
    if (!more && (count_gpus(gpus) < count_gpus(gres) || std::none_of(gpus.begin(), gpus.end(), typed))) return;
    const auto earlier = std::find_if(gres.begin(), gres.end(), typed);
    if (earlier != gres.end() && gpus.size() == 1 && !typed(gpus[0])) gpus[0].name = earlier->name;
    std::erase_if(gres, is_gpu);
    gres.insert(gres.end(), gpus.begin(), gpus.end());
  };
  meet(shape.gpus_per_node, 1, 1);
  meet(shape.gpus, 1, machines);
  meet(shape.gpus_per_task, tasks_on_each, 1);
  if (shape.tasks_per_gpu) meet({{"gpu", tasks_on_each}}, 1, *shape.tasks_per_gpu);
  return gres;
}

// The least that a machine of an uneven job can have: one task, or the tasks of one GPU. It may set shape.gpus.
std::optional<JobShape> one_unit_of(JobShape& shape, int64_t tasks) {
  const bool has_gpus_on_each = count_gpus(shape.gres) > 0 || !shape.gpus_per_node.empty();
  if (shape.tasks_per_gpu && shape.gpus.empty()) {
    if (has_gpus_on_each || tasks % *shape.tasks_per_gpu != 0) return std::nullopt;
    shape.gpus = {{"gpu", tasks / *shape.tasks_per_gpu}};
  }
  JobShape unit = shape;
  unit.tasks = 1;
  unit.tasks_per_node = unit.tasks_per_gpu = std::nullopt;
  if (shape.gpus.empty()) return has_gpus_on_each && !shape.gpus_per_task.empty() ? std::nullopt : std::optional(unit);
  const int64_t gpus = count_gpus(shape.gpus);
  const int64_t units = std::min(gpus, tasks);
  if (has_gpus_on_each || shape.gpus.size() > 1 || std::max(gpus, tasks) % units != 0 ||
      (!shape.gpus_per_task.empty() && bounded_product(count_gpus(shape.gpus_per_task), tasks) != gpus) ||
      (shape.tasks_per_gpu && bounded_product(*shape.tasks_per_gpu, gpus) != tasks) ||
      shape.tasks_per_node.value_or(0) % (tasks / units) != 0)
    return std::nullopt;
  unit.tasks = tasks / units;
  unit.gpus.front().count = gpus / units;
  return unit;
}

// A job that only counts its GPUs parts them just where it asks for several machines.
bool write_uneven_gpus(classad::Ad& ad, const JobShape& shape) {
  const int64_t gpus = count_gpus(shape.gpus);
  const int64_t fewest = fewest_machines(shape);
  const int64_t most = std::min({shape.max_nodes.value_or(gpus), gpus, int64_t{kMostMachines}});
  if (shape.gpus.size() != 1 || count_gpus(shape.gres) > 0 || !shape.gpus_per_node.empty() || shape.tasks_per_node ||
      std::max(fewest, shape.max_nodes.value_or(1)) == 1 || most < fewest || fewest == gpus || gpus > INT32_MAX)
    return false;
  JobShape unit = shape;
  unit.gpus.front().count = 1;
  const Result<MachineShare> share = share_among(unit, 1);
  if (!share) return false;
  write_share(ad, shape, *share);
  ad.set(attr::kNumNodes, fewest);
  ad.set(attr::kMaxNodes, shape.max_nodes ? most : 0);
  return true;
}

bool write_range(classad::Ad& ad, const JobShape& shape) {
  const int64_t fewest = fewest_machines(shape);
  const Result<MachineShare> share = share_among(shape, fewest);
  if (!share || shape.max_nodes.value_or(0) <= fewest || shape.tasks_per_gpu) return false;
  write_share(ad, shape, *share);
  ad.set(attr::kNumTasks, classad::Value());
  ad.set(attr::kMaxNodes, std::min<int64_t>(*shape.max_nodes, kMostMachines));
  return true;
}

}  // namespace

bool is_gpu(const GresCount& item) {
  return item.name == "gpu" || item.name.starts_with("gpu:");
}

int64_t count_gpus(const std::vector<GresCount>& gres) {
  int64_t count = 0;
  for (const GresCount& item : gres) count += is_gpu(item) ? item.count : 0;
  return count;
}

std::string format_gres(const std::vector<GresCount>& gres) {
  std::vector<std::string> items;
  items.reserve(gres.size());
  for (const GresCount& item : gres) items.push_back(fmt::format("{}:{}", item.name, item.count));
  return join(items);
}

bool is_sound(const JobShape& shape) {
  constexpr size_t kMostGres = 1024;
  const auto within = [](int64_t least, std::initializer_list<std::optional<int64_t>> figures) {
    return std::ranges::all_of(figures, [&](const std::optional<int64_t>& figure) {
      return !figure || (*figure >= least && *figure <= kLargestGres.floor());
    });
  };
  for (const std::vector<GresCount>* list : {&shape.gres, &shape.gpus, &shape.gpus_per_node, &shape.gpus_per_task}) {
    const auto is_right = [&](const GresCount& item) {
      return within(1, {item.count}) && (list == &shape.gres || is_gpu(item));
    };
    if (list->size() > kMostGres || !std::ranges::all_of(*list, is_right)) return false;
  }
  return within(1, {shape.min_nodes, shape.max_nodes, shape.tasks, shape.tasks_per_node, shape.tasks_per_gpu,
                    shape.cpus_per_task, shape.cpus_per_gpu, shape.min_cpus}) &&
         within(0, {shape.memory, shape.memory_per_cpu, shape.memory_per_gpu, shape.named_nodes});
}

int64_t fewest_machines(const JobShape& shape) {
  const std::optional<int64_t> tasks = stated_tasks(shape);
  int64_t machines = shape.min_nodes.value_or(std::max<int64_t>(shape.named_nodes, 1));
  if (tasks && shape.tasks_per_node) machines = std::max(machines, divide_up(*tasks, *shape.tasks_per_node));
  const int64_t gpus_on_each = std::max(count_gpus(shape.gres), count_gpus(shape.gpus_per_node));
  if (gpus_on_each > 0) machines = std::max(machines, divide_up(count_gpus(shape.gpus), gpus_on_each));
  return std::min({machines, shape.max_nodes.value_or(machines), tasks.value_or(machines)});
}

int64_t most_machines(const JobShape& shape) {
  const std::optional<int64_t> tasks = stated_tasks(shape);
  const int64_t useful = tasks.value_or(count_gpus(shape.gpus));
  return std::max(fewest_machines(shape), std::min(useful, shape.max_nodes.value_or(useful)));
}

Result<MachineShare> share_among(const JobShape& shape, int64_t machines) {
  MachineShare share{.machines = machines, .tasks = stated_tasks(shape)};
  if (!share.tasks && shape.tasks_per_node) share.tasks = bounded_product(*shape.tasks_per_node, machines);
  int64_t tasks_on_each = divide_up(share.tasks.value_or(machines), machines);
  share.gres = gres_on_each(shape, machines, tasks_on_each);
  const int64_t gpus = count_gpus(share.gres);
  if (!share.tasks && shape.tasks_per_gpu) {
    tasks_on_each = bounded_product(*shape.tasks_per_gpu, gpus);
    share.tasks = bounded_product(tasks_on_each, machines);
  }
  if (gpus == 0 && shape.memory_per_gpu) return fail("--mem-per-gpu needs GPUs: add --gpus or --gres");
  share.cpus = std::max({bounded_product(shape.overcommit ? 1 : tasks_on_each, shape.cpus_per_task.value_or(1)),
                         bounded_product(shape.cpus_per_gpu.value_or(0), gpus), shape.min_cpus.value_or(1)});
  share.memory = shape.memory_per_gpu ? bounded_product(*shape.memory_per_gpu, gpus) : shape.memory;
  return share;
}

void write_share(classad::Ad& ad, const JobShape& shape, const MachineShare& share) {
  const auto set_if = [&](attr::Name name, std::optional<int64_t> value) {
    if (value) ad.set(name, *value);
  };
  ad.set(attr::kNumNodes, share.machines);
  ad.set(attr::kRequestCpus, share.cpus);
  if (!shape.cpus_per_task && !shape.cpus_per_gpu) ad.set(attr::kMinCpusPerNode, share.cpus);
  set_if(attr::kNumTasks, share.tasks);
  if (shape.tasks_per_node)
    ad.set(attr::kTasksPerNode, std::max(*shape.tasks_per_node, divide_up(share.tasks.value_or(1), share.machines)));
  set_if(attr::kCpusPerTask, shape.cpus_per_task);
  set_if(attr::kRequestMemory, share.memory);
  set_if(attr::kMemoryPerCpu, shape.memory_per_cpu);
  set_if(attr::kCpusPerGpu, shape.cpus_per_gpu);
  set_if(attr::kMemoryPerGpu, shape.memory_per_gpu);
  if (shape.overcommit) ad.set(attr::kOvercommit, true);
  const auto set_gres = [&](attr::Name name, const std::vector<GresCount>& gres) {
    if (!gres.empty()) ad.set(name, format_gres(gres));
  };
  set_gres(attr::kGres, share.gres);
  set_gres(attr::kGpusPerJob, shape.gpus);
  set_gres(attr::kGpusPerTask, shape.gpus_per_task);
}

bool write_uneven_share(classad::Ad& ad, const JobShape& shape) {
  if (!is_sound(shape)) return false;
  const std::optional<int64_t> tasks = stated_tasks(shape);
  if (!tasks) return shape.gpus.empty() ? write_range(ad, shape) : write_uneven_gpus(ad, shape);
  JobShape dealt = shape;
  const std::optional<JobShape> unit = one_unit_of(dealt, *tasks);
  if (!unit || dealt.overcommit || *tasks > INT32_MAX) return false;
  const int64_t units = *tasks / unit->tasks.value_or(1);
  const int64_t fewest = fewest_machines(dealt);
  // With --ntasks-per-node, the machines that its tasks fill are all that a job expects.
  const std::optional<int64_t> stated = dealt.tasks_per_node && !dealt.max_nodes ? fewest : dealt.max_nodes;
  const int64_t most = std::min({stated.value_or(units), units, int64_t{kMostMachines}});
  const int64_t on_each = std::max(dealt.tasks_per_node.value_or(*tasks), divide_up(*tasks, most));
  const Result<MachineShare> share = share_among(*unit, 1);
  if (!share || most < fewest || most == 1 || fewest == units || (most == fewest && on_each * most == *tasks))
    return false;
  dealt.tasks_per_node.reset();
  write_share(ad, dealt, *share);
  ad.set(attr::kNumNodes, fewest);
  ad.set(attr::kMaxNodes, stated ? most : 0);
  ad.set(attr::kNumTasks, *tasks);
  if (shape.tasks_per_node) ad.set(attr::kTasksPerNode, on_each);
  return true;
}

}  // namespace allot
