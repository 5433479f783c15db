#include "schema/jobs/part_reports.h"

#include "schema/jobs/measured.h"

namespace allot {

std::optional<ClaimProgress> PartReports::on_progress(const std::string& machine, bool is_first, size_t others,
                                                      ClaimProgress report) {
  by_machine_[machine] = std::move(report.measured);
  auto& own = tasks_[machine] = {};
  for (StepRecord& step : report.steps) {
    if (!step.ended && !step.by_task.empty()) own[step.number] = std::move(step.by_task);
  }
  if (is_first) {
    steps_ = std::move(report.steps);
  } else if (++reports_ < others) {
    return std::nullopt;
  } else {
    reports_ = 0;
  }
  ClaimProgress whole{report.claim, sum_over_machines(by_machine_), steps_};
  for (StepRecord& step : whole.steps) {
    if (!step.ended) step.by_task = tasks_of(step);
  }
  return whole;
}

void PartReports::on_ended(const std::string& machine, const Measured& measured) {
  if (measured != Measured{}) by_machine_[machine] = measured;
}

std::optional<Measured> PartReports::total() const {
  return by_machine_.empty() ? std::nullopt : std::optional(sum_over_machines(by_machine_));
}

// A task is known by its place, so there are figures for all of them or for none.
std::vector<Measured> PartReports::tasks_of(const StepRecord& step) const {
  std::vector<Measured> all;
  for (const std::string& machine : step.machines) {
    const auto steps = tasks_.find(machine);
    if (steps == tasks_.end() || !steps->second.contains(step.number)) return {};
    const std::vector<Measured>& own = steps->second.at(step.number);
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

}  // namespace allot
