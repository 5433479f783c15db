#include "tools/slurm/jobs/measured_use.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "schema/base/text.h"
#include "tools/slurm/spelling.h"

namespace allot::tools::slurm {
namespace {

const auto& figures_of(const Measured& measured, Flow flow) {
  return flow == Flow::in ? measured.usage_in : measured.usage_out;
}

std::string figure_text(std::string_view resource, int64_t figure) {
  if (resource == "cpu") return long_duration(figure / 1000);
  if ((resource == "mem" || resource == "vmem") && figure > 0) return fmt::format("{}K", (figure + 1023) / 1024);
  return std::to_string(figure);
}

// Tasks are dealt to machines in blocks, the larger ones first.
std::string machine_of_task(const StepRecord& step, size_t task) {
  size_t left = step.by_task.size();
  for (size_t machine = 0; machine < step.machines.size(); ++machine) {
    const size_t others = step.machines.size() - machine;
    const size_t share = (left + others - 1) / others;
    if (task < share) return step.machines[machine];
    task -= share;
    left -= share;
  }
  return "";
}

}  // namespace

std::string use_of(const StepRecord& step, Flow flow, Statistic statistic, std::string_view resource) {
  const bool wants_least =
      statistic == Statistic::min || statistic == Statistic::min_node || statistic == Statistic::min_task;
  int64_t total = 0;
  int64_t measured = 0;
  int64_t extreme = 0;
  size_t extreme_task = 0;
  for (size_t task = 0; task < step.by_task.size(); ++task) {
    const auto& figures = figures_of(step.by_task[task], flow);
    const auto found = figures.find(resource);
    if (found == figures.end()) continue;
    total += found->second;
    if (measured++ > 0 && (wants_least ? found->second >= extreme : found->second <= extreme)) continue;
    extreme = found->second;
    extreme_task = task;
  }
  if (measured == 0) return "";
  switch (statistic) {
    case Statistic::average:
      return figure_text(resource, total / measured);
    case Statistic::total:
      return figure_text(resource, total);
    case Statistic::max:
    case Statistic::min:
      return figure_text(resource, extreme);
    case Statistic::max_node:
    case Statistic::min_node:
      return machine_of_task(step, extreme_task);
    default:
      return std::to_string(extreme_task);
  }
}

std::string use_of_all(const StepRecord& step, Flow flow, Statistic statistic) {
  std::set<std::string> resources;
  for (const Measured& task : step.by_task) {
    for (const auto& [resource, figure] : figures_of(task, flow)) resources.insert(resource);
  }
  std::vector<std::string> items;
  items.reserve(resources.size());
  for (const std::string& resource : resources)
    items.push_back(fmt::format("{}={}", resource, use_of(step, flow, statistic, resource)));
  return join(items);
}

}  // namespace allot::tools::slurm
