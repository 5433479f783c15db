#include "startd_agent/shepherd/meter.h"

#include <algorithm>

#include <unistd.h>

#include "startd_agent/containment/process_tree.h"

namespace allot::agent {
namespace {

constexpr int64_t kBlockBytes = 512;

std::chrono::microseconds duration_of(const timeval& time) {
  return Seconds{time.tv_sec} + std::chrono::microseconds{time.tv_usec};
}

void add_process(Measured& sum, const ProcessFacts& facts, int64_t bytes) {
  sum.user_cpu += Millis{facts.user_ms};
  sum.system_cpu += Millis{facts.system_ms};
  sum.usage_in["cpu"] += facts.user_ms + facts.system_ms;
  sum.usage_in["mem"] += bytes;
  sum.usage_in["vmem"] += facts.virtual_bytes;
}

}  // namespace

void Meter::add_reaped(const rusage& usage) {
  user_ += duration_of(usage.ru_utime);
  system_ += duration_of(usage.ru_stime);
  peak_bytes_ = std::max<int64_t>(peak_bytes_, usage.ru_maxrss * 1024);
  page_faults_ += usage.ru_majflt;
  bytes_read_ += usage.ru_inblock * kBlockBytes;
  bytes_written_ += usage.ru_oublock * kBlockBytes;
}

void Meter::all_reaped() {
  living_user_ = living_system_ = {};
  all_counted_ = true;
}

int64_t Meter::sample(const JobCgroup& cgroup) {
  living_user_ = living_system_ = {};
  std::map<int, Measured> sessions;
  int64_t bytes = 0;
  int64_t virtual_bytes = 0;
  for (const int pid : descendants_of(getpid())) {
    const ProcessFacts facts = read_process(pid).value_or(ProcessFacts{});
    living_user_ += Millis{facts.user_ms};
    living_system_ += Millis{facts.system_ms};
    virtual_bytes += facts.virtual_bytes;
    const int64_t own_bytes = private_memory_bytes(pid);
    bytes += own_bytes;
    add_process(sessions[facts.session], facts, own_bytes);
  }
  for (auto& [session, now] : sessions) {
    for (const char* peak : {"mem", "vmem"})
      now.usage_in[peak] = std::max(now.usage_in[peak], by_session_[session].usage_in[peak]);
  }
  by_session_ = std::move(sessions);
  peak_bytes_ = std::max({peak_bytes_, bytes, cgroup.memory_bytes().value_or(0)});
  peak_virtual_bytes_ = std::max(peak_virtual_bytes_, virtual_bytes);
  return bytes;
}

Measured Meter::measured() const {
  Measured result{.user_cpu = std::chrono::round<Millis>(user_) + living_user_,
                  .system_cpu = std::chrono::round<Millis>(system_) + living_system_};
  result.usage_in = {{"cpu", (result.user_cpu + result.system_cpu).count()},
                     {"mem", peak_bytes_},
                     {"pages", page_faults_},
                     {"fs/disk", bytes_read_}};
  if (peak_virtual_bytes_ > 0) result.usage_in["vmem"] = peak_virtual_bytes_;
  result.usage_out = {{"fs/disk", bytes_written_}};
  return result;
}

Measured Meter::measured(JobCgroup& cgroup) const {
  Measured result = measured();
  const Millis unseen = cgroup.cpu_time().value_or(Millis{0}) - result.user_cpu - result.system_cpu;
  if (unseen > Millis{0}) {
    result.user_cpu += unseen;
    result.usage_in["cpu"] += unseen.count();
  }
  if (all_counted_)
    result.usage_in["mem"] = std::max(peak_bytes_, cgroup.peak_memory_bytes(bytes_read_ + bytes_written_).value_or(0));
  return result;
}

}  // namespace allot::agent
