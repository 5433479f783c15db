#include "startd_agent/shepherd/steps/task_binding.h"

#include <algorithm>
#include <set>

namespace allot::agent {
namespace {

int domain_of(const CpuPlace& cpu, BindTo to) {
  return to == BindTo::sockets      ? cpu.socket
         : to == BindTo::numa_nodes ? cpu.numa_node
         : to == BindTo::cores      ? cpu.core
                                    : cpu.id;
}

// In the order in which they are given out. Where there are enough free cores, each thread stands for a whole one.
std::vector<CpuPlace> cpus_to_give(std::vector<CpuPlace> cpus, const CpuUsers& users, BindTo to, size_t wanted) {
  const auto users_of = [&](const CpuPlace& cpu) { return users.contains(cpu.id) ? users.at(cpu.id) : 0; };
  std::ranges::stable_sort(cpus, {}, users_of);
  std::vector<CpuPlace> one_for_each_core;
  std::set<int> cores;
  for (const CpuPlace& cpu : cpus) {
    if (users_of(cpu) == 0 && cores.insert(cpu.core).second) one_for_each_core.push_back(cpu);
  }
  return to == BindTo::cores && one_for_each_core.size() >= wanted ? one_for_each_core : cpus;
}

ByTask listed_by_task(const Binding& binding, int tasks) {
  ByTask lists(tasks);
  for (size_t task = 0; task < lists.size() && !binding.listed.empty(); ++task)
    lists[task] = binding.listed[task % binding.listed.size()].numbers;
  return lists;
}

Result<ByTask> listed_cpus(const Binding& binding, int tasks, const std::vector<CpuPlace>& job) {
  std::vector<int> held;
  held.reserve(job.size());
  for (const CpuPlace& cpu : job) held.push_back(cpu.id);
  ByTask lists = listed_by_task(binding, tasks);
  for (const std::vector<int>& list : lists) {
    for (const int cpu : list) {
      if (std::ranges::find(held, cpu) == held.end())
        return fail("--cpu-bind names CPU {}, which is outside the job's mask {}", cpu, mask_text(held));
    }
  }
  return lists;
}

}  // namespace

Result<ByTask> bind_cpus(const StepLaunch& step, int tasks, const std::vector<CpuPlace>& job, const CpuUsers& users) {
  const BindTo to = step.cpu_binding.to;
  if (to == BindTo::listed) return listed_cpus(step.cpu_binding, tasks, job);
  const auto each = static_cast<size_t>(std::clamp<int64_t>(step.cpus_per_task, 1, std::ssize(job)));
  const std::vector<CpuPlace> cpus = cpus_to_give(job, users, to, tasks * each);
  std::set<int> given;
  for (size_t i = 0; i < std::min(tasks * each, cpus.size()); ++i) given.insert(cpus[i].id);
  ByTask bound(tasks);
  for (size_t task = 0; task < bound.size(); ++task) {
    std::set<int> own, domains;
    for (size_t i = task * each; i < (task + 1) * each; ++i) {
      own.insert(cpus[i % cpus.size()].id);
      domains.insert(domain_of(cpus[i % cpus.size()], to));
    }
    for (const CpuPlace& cpu : job) {
      const bool anothers = to == BindTo::cores && (given.contains(cpu.id) || users.contains(cpu.id));
      if (own.contains(cpu.id) || (domains.contains(domain_of(cpu, to)) && !anothers)) bound[task].push_back(cpu.id);
    }
  }
  return bound;
}

Result<ByTask> bind_gpus(const StepLaunch& step, int tasks, const std::vector<int>& gpus) {
  Binding binding = step.gpu_binding;
  // --gpu-bind=none comes with a count, and no --gpu-bind without.
  if (binding.to == BindTo::nothing && binding.count == 0 && step.gpus_per_task > 0)
    binding = {BindTo::own_gpus, step.gpus_per_task};
  if (binding.to == BindTo::nothing || gpus.empty()) return ByTask(tasks, gpus);
  const int64_t count = std::max(binding.count, 1);
  const int64_t held = std::ssize(gpus);
  ByTask bound = listed_by_task(binding, tasks);
  for (int task = 0; task < tasks; ++task) {
    if (binding.to == BindTo::shared_gpu) bound[task] = {static_cast<int>(task / count % held)};
    for (int64_t i = 0; binding.to == BindTo::own_gpus && i < std::min(count, held); ++i)
      bound[task].push_back(static_cast<int>((task * count + i) % held));
    for (int& gpu : bound[task]) {
      if (gpu < 0 || gpu >= held)
        return fail("--gpu-bind names GPU {}, but the step has {}, numbered from 0", gpu, held);
      gpu = gpus[gpu];
    }
  }
  return bound;
}

std::string mask_text(const std::vector<int>& numbers) {
  std::vector<int> digits(numbers.empty() ? 1 : std::ranges::max(numbers) / 4 + 1);
  for (const int number : numbers) digits[number / 4] |= 1 << number % 4;
  std::string text = "0x";
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) text += "0123456789abcdef"[*digit];
  return text;
}

}  // namespace allot::agent
