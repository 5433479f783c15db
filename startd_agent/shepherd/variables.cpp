#include "startd_agent/shepherd/variables.h"

#include <algorithm>

#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_variables.h"
#include "schema/jobs/step_layout.h"
#include "schema/resources/amount.h"

namespace allot::agent {
namespace {

constexpr std::string_view kGpuResource = "gres/gpu";
constexpr std::string_view kUserPath = "/usr/local/bin:/usr/bin:/bin";
constexpr std::string_view kHookPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

struct NamePattern {
  char letter;
  std::string_view variable;
  std::string_view fallback;  // another variable
};
constexpr NamePattern kNamePatterns[] = {
    {'j', "SLURM_JOB_ID", "ALLOT_JOB_ID"},
    {'A', "SLURM_ARRAY_JOB_ID", "SLURM_JOB_ID"},
    {'a', "SLURM_ARRAY_TASK_ID"},
    {'s', "SLURM_STEP_ID"},
    {'t', "SLURM_PROCID"},
    {'n', "SLURM_NODEID"},
    {'N', "SLURMD_NODENAME"},
    {'u', "SLURM_JOB_USER", "USER"},
    {'x', "SLURM_JOB_NAME"},
};

bool defines(std::string_view entry, std::string_view name) {
  return entry.size() > name.size() && entry[name.size()] == '=' && entry.starts_with(name);
}

std::vector<std::string> counted_from(int first, size_t count) {
  std::vector<std::string> numbers;
  while (numbers.size() < count) numbers.push_back(std::to_string(first++));
  return numbers;
}

std::vector<std::string> device_ids(const ClaimPart& part, std::string_view resource) {
  std::vector<std::string> ids;
  for (const Device& device : part.devices) {
    if (device.resource == resource) ids.push_back(device.id);
  }
  return ids;
}

// 2(x3),1
std::string tasks_by_machine(const StepPlace& place) {
  std::vector<std::string> runs;
  for (size_t i = 0, same = 1; i < place.shares.size(); ++i, ++same) {
    const int tasks = place.shares[i].tasks;
    if (i + 1 < place.shares.size() && place.shares[i + 1].tasks == tasks) continue;
    runs.push_back(same == 1 ? std::to_string(tasks) : fmt::format("{}(x{})", tasks, same));
    same = 0;
  }
  return join(runs);
}

std::optional<std::string> pattern_value(char letter, const Variables& task) {
  if (letter == '%') return "%";
  if (letter == 'J') return task_file_name("%j.%s", task);
  for (const NamePattern& pattern : kNamePatterns) {
    if (pattern.letter != letter) continue;
    // Slurm's "no value", which it prints for a job that is no array task.
    const std::string_view none = letter == 'a' ? "4294967294" : "";
    return std::string(task.get(pattern.variable).value_or(task.get(pattern.fallback).value_or(none)));
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string_view> Variables::get(std::string_view name) const {
  for (const std::string_view entry : entries_) {
    if (defines(entry, name)) return entry.substr(name.size() + 1);
  }
  return std::nullopt;
}

void Variables::set(std::string_view name, std::string_view value) {
  std::string entry = std::string(name).append("=").append(value);
  erase(name);
  entries_.push_back(std::move(entry));
}

void Variables::erase(std::string_view name) {
  std::erase_if(entries_, [name](const std::string& old) { return defines(old, name); });
}

void Variables::set_if_absent(std::string_view name, std::string_view value) {
  if (!get(name)) set(name, value);
}

std::vector<std::string> gpu_ids(const Order& order) {
  return device_ids(order.claim.parts[order.part], kGpuResource);
}

std::vector<std::string> visible_gpus(const Order& order, const Surroundings& surroundings) {
  std::vector<std::string> names = gpu_ids(order);
  for (size_t i = 0; i < std::min(names.size(), order.gpus.size()); ++i) names[i] = order.gpus[i].name;
  // A UUID is right whatever else is in sight.
  const bool by_index =
      std::ranges::all_of(names, [](const std::string& name) { return parse_integer(name).has_value(); });
  return surroundings.devices_hidden && by_index ? counted_from(0, names.size()) : names;
}

void show_gpus(Variables& variables, GpuRuntime runtime, const std::vector<std::string>& gpus) {
  if (runtime == GpuRuntime::rocm) variables.set("ROCR_VISIBLE_DEVICES", join(gpus));
  // HIP reads this one too, and applies it to what the first has left.
  variables.set("CUDA_VISIBLE_DEVICES", join(runtime == GpuRuntime::rocm ? counted_from(0, gpus.size()) : gpus));
  // By default CUDA numbers the fastest first, and nvidia-smi does not.
  if (runtime == GpuRuntime::cuda) variables.set("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
}

void add_machine_variables(Variables& variables, const Order& order, const Surroundings& surroundings) {
  const ClaimPart& part = order.claim.parts[order.part];
  variables.set_if_absent("HOME", order.user.home);
  variables.set_if_absent("USER", order.user.name);
  variables.set_if_absent("LOGNAME", order.user.name);
  variables.set_if_absent("PATH", kUserPath);
  variables.set("ALLOT_SOCKET", order.agent_socket);
  variables.set("ALLOT_SCRATCH_DIR", surroundings.scratch);
  variables.set("_CONDOR_SCRATCH_DIR", surroundings.scratch);
  if (order.launch.transfer) variables.set("TMPDIR", surroundings.scratch);
  show_gpus(variables, order.gpu_runtime, visible_gpus(order, surroundings));
  for (const Device& device : part.devices) {
    const std::string name = device.resource == kGpuResource ? "GPUs" : device.resource.substr(kGresPrefix.size());
    variables.set("_CONDOR_Assigned" + name, join(device_ids(part, device.resource)));
  }
  if (!variables.get("SLURM_JOB_ID")) return;
  variables.set("SLURMD_NODENAME", part.machine);
  variables.set("SLURM_CPUS_ON_NODE", amount_of(part.resources, "cpu").ceil());
  if (const std::vector<std::string> gpus = device_ids(part, kGpuResource); !gpus.empty()) {
    variables.set("SLURM_JOB_GPUS", join(gpus));
    variables.set("SLURM_GPUS_ON_NODE", std::ssize(gpus));
  }
}

Variables step_variables(const Order& order, const Surroundings& surroundings, const StepLaunch& step,
                         const StepPlace& place) {
  std::vector<std::string> inherited = step.environment;
  std::erase_if(inherited, names_a_pmi_server);
  std::erase_if(inherited, names_a_holding);
  Variables variables(std::move(inherited));
  for (const std::string_view entry : allocation_variables(order.launch.environment)) {
    const size_t equals = entry.find('=');
    variables.set(entry.substr(0, equals), entry.substr(equals + 1));
  }
  add_machine_variables(variables, order, surroundings);
  std::vector<std::string> machines;
  int tasks = 0;
  for (const StepShare& share : place.shares) {
    machines.push_back(share.machine);
    tasks += share.tasks;
  }
  for (const char* name : {"SLURM_STEP_ID", "SLURM_STEPID"}) variables.set(name, place.number);
  for (const char* name : {"SLURM_NTASKS", "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS"}) variables.set(name, tasks);
  for (const char* name : {"SLURM_NNODES", "SLURM_STEP_NUM_NODES"}) variables.set(name, std::ssize(machines));
  for (const char* name : {"SLURM_TASKS_PER_NODE", "SLURM_STEP_TASKS_PER_NODE"}) {
    variables.set(name, tasks_by_machine(place));
  }
  variables.set("SLURM_STEP_NODELIST", compress_host_list(machines));
  if (step.cpus_per_task > 0) variables.set("SLURM_CPUS_PER_TASK", step.cpus_per_task);
  return variables;
}

void add_task_variables(Variables& variables, const StepPlace& place, size_t share, int local_task) {
  const StepShare& here = place.shares[share];
  variables.set("SLURMD_NODENAME", here.machine);
  variables.set("SLURM_NODEID", static_cast<int64_t>(share));
  variables.set("SLURM_LOCALID", local_task);
  variables.set("SLURM_PROCID", rank_of(here, local_task));
  std::vector<std::string> ranks;
  for (const int rank : ranks_of(here)) ranks.push_back(std::to_string(rank));
  variables.set("SLURM_GTIDS", join(ranks));
}

Variables hook_variables(const Order& order) {
  const Claim& claim = order.claim;
  const bool array_task = Variables(order.launch.environment).get("SLURM_ARRAY_TASK_ID").has_value();
  const int64_t task = order.launch.task_id > 0 ? order.launch.task_id : task_number(claim.job);
  Variables variables;
  variables.set("PATH", kHookPath);
  variables.set("ALLOT_JOB_ID", to_string(claim.job));
  variables.set("SLURM_JOB_ID", array_task ? task : claim.job.cluster);
  variables.set("SLURMD_NODENAME", claim.parts[order.part].machine);
  variables.set("ALLOT_MACHINE", claim.parts[order.part].machine);
  variables.set("CUDA_VISIBLE_DEVICES", join(visible_gpus(order, {})));
  for (const std::string prefix : {"ALLOT_JOB_", "SLURM_JOB_"}) {
    variables.set(prefix + "USER", order.user.name);
    variables.set(prefix + "UID", order.user.uid);
    variables.set(prefix + "PARTITION", claim.facts.partition);
    variables.set(prefix + "ACCOUNT", claim.facts.account);
    variables.set(prefix + "QOS", claim.facts.qos);
    variables.set(prefix + "GPUS", join(gpu_ids(order)));
    variables.set(prefix + "START_TIME", std::chrono::floor<Seconds>(claim.started).time_since_epoch().count());
  }
  return variables;
}

std::string task_file_name(std::string_view pattern, const Variables& task) {
  constexpr int64_t kWidestNumber = 10;
  std::string name;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const size_t letter = pattern[i] == '%' ? pattern.find_first_not_of("0123456789", i + 1) : std::string_view::npos;
    const std::optional<std::string> value =
        letter == std::string_view::npos ? std::nullopt : pattern_value(pattern[letter], task);
    if (!value) {
      name += pattern[i];
      continue;
    }
    const int64_t width = std::min(parse_integer(pattern.substr(i + 1, letter - i - 1)).value_or(0), kWidestNumber);
    if (parse_integer(*value) && width > std::ssize(*value)) name.append(width - value->size(), '0');
    name += *value;
    i = letter;
  }
  return name;
}

}  // namespace allot::agent
