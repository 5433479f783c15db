#include "startd_agent/shepherd/steps/step_records.h"

namespace allot::agent {
namespace {

constexpr size_t kMostSteps = 40'000;
constexpr size_t kMostBytesWithFigures = size_t{16} << 20;
constexpr size_t kMostRecordBytes = size_t{24} << 20;
constexpr size_t kLongestStepName = 1024;

}  // namespace

Status StepRecords::check_room() const {
  if (records_.size() >= kMostSteps) return fail("a job may have {} steps at most", kMostSteps);
  if (bytes_ >= kMostRecordBytes)
    return fail("the records of a job's steps may be {} MiB at most", kMostRecordBytes >> 20);
  return {};
}

void StepRecords::keep(StepRecord record) {
  const auto number = static_cast<size_t>(record.number);
  if (number == records_.size()) records_.emplace_back();
  if (record.name.size() > kLongestStepName) record.name.replace(kLongestStepName, std::string::npos, "...");
  bytes_ -= wire::encode(records_.at(number)).size();
  if (!record.by_task.empty() && bytes_ + wire::encode(record).size() > kMostBytesWithFigures) {
    record.by_task = {};
    record.figures_left_out = true;
  }
  bytes_ += wire::encode(record).size();
  records_[number] = std::move(record);
}

}  // namespace allot::agent
