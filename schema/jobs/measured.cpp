#include "schema/jobs/measured.h"

#include <algorithm>
#include <cmath>

#include "schema/base/text.h"
#include "schema/jobs/job_attributes.h"

namespace allot {
namespace {

using MeasuredFigures = decltype(Measured::usage_in);

int64_t whole_mebibytes(int64_t bytes) {
  constexpr int64_t kMib = 1 << 20;
  return bytes / kMib + (bytes % kMib > 0 ? 1 : 0);
}

std::string figures_text(const MeasuredFigures& figures) {
  std::string text;
  for (const auto& [name, amount] : figures) text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, amount);
  return text;
}

MeasuredFigures figures_in(const classad::Ad& job, attr::Name name) {
  MeasuredFigures figures;
  for (const std::string& item : split_list(job.get_string(name).value_or(""))) {
    const size_t mark = item.find('=');
    if (const auto figure = parse_integer(item.substr(mark + 1))) figures[item.substr(0, mark)] = *figure;
  }
  return figures;
}

}  // namespace

Measured sum_over_machines(const std::map<std::string, Measured>& by_machine) {
  // No machine's report can make a sum overflow.
  const auto bounded = [&](int64_t figure) {
    return std::clamp<int64_t>(figure, 0, INT64_MAX / std::ssize(by_machine));
  };
  Measured sum;
  for (const auto& [machine, part] : by_machine) {
    for (const auto& [name, figure] : part.usage_in) sum.usage_in[name] += bounded(figure);
    for (const auto& [name, figure] : part.usage_out) sum.usage_out[name] += bounded(figure);
    sum.user_cpu += Millis{bounded(part.user_cpu.count())};
    sum.system_cpu += Millis{bounded(part.system_cpu.count())};
    if (const auto peak = part.usage_in.find("mem"); peak != part.usage_in.end())
      sum.fullest_machine = std::max(sum.fullest_machine, peak->second);
  }
  return sum;
}

void write_measured(classad::Ad& job, const Measured& measured) {
  if (measured == Measured{}) return;
  job.set(attr::kRemoteUserCpu, static_cast<double>(measured.user_cpu.count()) / 1000);
  job.set(attr::kRemoteSysCpu, static_cast<double>(measured.system_cpu.count()) / 1000);
  for (const auto& [name, figure] : measured.usage_in) {
    if (name == "mem")
      job.set(attr::kMemoryUsage, whole_mebibytes(measured.fullest_machine > 0 ? measured.fullest_machine : figure));
    if (name == kGpuUtilisation) job.set(attr::kGpusAverageUsage, static_cast<double>(figure) / 100);
    if (name == kGpuMemory) job.set(attr::kGpusMemoryUsage, whole_mebibytes(figure));
  }
  if (!measured.usage_in.empty()) job.set(attr::kTresUsageIn, figures_text(measured.usage_in));
  if (!measured.usage_out.empty()) job.set(attr::kTresUsageOut, figures_text(measured.usage_out));
}

// MemoryUsage stays, since a job's request may be an expression of it.
void erase_measured(classad::Ad& job) {
  for (const attr::Name name :
       {attr::kTresUsageIn, attr::kTresUsageOut, attr::kGpusAverageUsage, attr::kGpusMemoryUsage, attr::kMeasuredDate})
    job.erase(name);
}

Measured read_measured(const classad::Ad& job) {
  const auto time = [&](attr::Name name) { return Millis{std::llround(job.get_real(name).value_or(0) * 1000)}; };
  return {figures_in(job, attr::kTresUsageIn), figures_in(job, attr::kTresUsageOut), time(attr::kRemoteUserCpu),
          time(attr::kRemoteSysCpu)};
}

}  // namespace allot
