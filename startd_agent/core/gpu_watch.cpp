#include "startd_agent/core/gpu_watch.h"

#include <algorithm>
#include <utility>

#include "schema/base/text.h"
#include "startd_agent/core/gpu_access.h"

namespace allot::agent {
namespace {

constexpr int64_t kIdleBelowPercent = 5;
constexpr int kSamplesUntilIdle = 4;

}  // namespace

void GpuWatch::adopt(const JobGpu& gpu) {
  if (gpu.uuid.empty() || std::ranges::find(gpus_, gpu.uuid, &Gpu::key) != gpus_.end()) return;
  gpus_.push_back({.id = without_vendor_prefix(gpu.id), .uuid = gpu.uuid, .fault = "it has not been found again"});
}

void GpuWatch::on_survey(const GpuSurvey& survey, const std::set<std::string>& held, WallTime now) {
  // On a busy machine the tool may time out once.
  const bool failed = survey.gpus.empty() && !survey.failure.empty();
  if (!std::exchange(last_survey_failed_, failed) && failed) return;
  std::set<std::string> held_keys;
  for (const std::string& id : held) {
    if (const Gpu* gpu = find_gpu(gpus_, id)) held_keys.insert(gpu->key());
  }
  const auto is_found = [&](const Gpu& gpu) { return std::ranges::count(survey.gpus, gpu.key(), &Gpu::key) > 0; };
  // A card that has been divided anew is offered in its new form once no job holds the old.
  std::erase_if(gpus_, [&](const Gpu& gpu) {
    return !is_found(gpu) && !held_keys.contains(gpu.key()) && std::ranges::count(survey.gpus, gpu.bus, &Gpu::bus) > 0;
  });
  std::set<std::string> buses_in_doubt;
  for (Gpu& gpu : gpus_) {
    if (is_found(gpu)) continue;
    gpu.fault = survey.failure.empty() ? "it is no longer listed" : survey.failure;
    buses_in_doubt.insert(gpu.bus);
  }
  for (const Gpu& found : survey.gpus) {
    const bool known = std::ranges::count(gpus_, found.key(), &Gpu::key) > 0;
    if (known || found.bus.empty() || !buses_in_doubt.contains(found.bus)) take_in(found);
  }
  for (Gpu& gpu : gpus_) note_use(gpu, survey.sample, held_keys.contains(gpu.key()), now);
}

void GpuWatch::take_in(Gpu found) {
  if (const auto known = std::ranges::find(gpus_, found.key(), &Gpu::key); known != gpus_.end()) {
    found.id = known->id;
    found.idle_since = known->idle_since;
    // One query that fails should not change which jobs it suits.
    found.properties.merge(known->properties);
    *known = std::move(found);
    return;
  }
  for (int id = 0; std::ranges::count(gpus_, found.id, &Gpu::id) > 0; ++id) found.id = std::to_string(id);
  gpus_.push_back(std::move(found));
}

void GpuWatch::note_use(Gpu& gpu, const GpuSample& sample, bool held, WallTime now) {
  const auto reading = std::ranges::find(sample.gpus, gpu.key(), &GpuReading::uuid);
  if (!held || reading == sample.gpus.end() || reading->percent.value_or(kIdleBelowPercent) >= kIdleBelowPercent) {
    idleness_.erase(gpu.id);
    gpu.idle_since.reset();
    return;
  }
  Idleness& idleness = idleness_.try_emplace(gpu.id, Idleness{now}).first->second;
  if (++idleness.samples >= kSamplesUntilIdle) gpu.idle_since = idleness.since;
}

void GpuWatch::release(const std::string& id) {
  const Gpu* released = find_gpu(gpus_, id);
  for (Gpu& gpu : gpus_) {
    if (&gpu == released) note_use(gpu, {}, false, {});
  }
}

}  // namespace allot::agent
