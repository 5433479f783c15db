#include "startd_agent/containment/job_cgroup.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "startd_agent/containment/cgroup_place.h"
#include "startd_agent/containment/device_filter.h"

namespace allot::agent {

// What the two versions call the same things.
struct CgroupDialect {
  std::string_view entrance;
  std::string_view cpu_file, cpu_key;
  int64_t cpu_units_a_millisecond;
  std::string_view peak_file, cache_key, shared_memory_key, own_memory_key;
  std::string_view oom_file;
  std::string_view memory_limit_file, swap_limit_file;
};

namespace {

// Moving one thread through `tasks` avoids a lock that waits for every CPU.
constexpr CgroupDialect kVersion1{"/tasks",
                                  "/cpuacct.usage",
                                  "",
                                  1'000'000,
                                  "/memory.max_usage_in_bytes",
                                  "total_cache",
                                  "total_shmem",
                                  "total_rss",
                                  "/memory.oom_control",
                                  "/memory.limit_in_bytes",
                                  "/memory.memsw.limit_in_bytes"};
constexpr CgroupDialect kVersion2{"/cgroup.procs",  "/cpu.stat",   "usage_usec",      1'000,
                                  "/memory.peak",   "file",        "shmem",           "anon",
                                  "/memory.events", "/memory.max", "/memory.swap.max"};

constexpr int64_t kLargestReusablePeak = 16 << 20;
constexpr int64_t kCpuPeriodMicroseconds = 100'000;

posix::Descriptor open_counter(const std::string& folder, std::string_view file) {
  if (folder.empty()) return {};
  Result<posix::Descriptor> opened = posix::open_file(folder + std::string(file), O_RDONLY);
  return opened ? *std::move(opened) : posix::Descriptor();
}

// The file is one number if `key` is empty, and otherwise lines of KEY NUMBER.
std::optional<int64_t> read_counter(const posix::Descriptor& file, std::string_view key = {}) {
  if (!file) return std::nullopt;
  std::array<char, 4096> buffer;
  const ssize_t length = pread(file.get(), buffer.data(), buffer.size(), 0);
  if (length <= 0) return std::nullopt;
  const std::string_view text(buffer.data(), length);
  if (key.empty()) return parse_integer(trim(text));
  for (const std::string_view line : split_exact(text, '\n')) {
    if (line.substr(0, line.find(' ')) == key) return parse_integer(trim(line.substr(key.size())));
  }
  return std::nullopt;
}

}  // namespace

Status JobCgroup::prepare(const CgroupPlace& place, const Confinement& confinement) {
  Confinement wanted = confinement;
  wanted.pinned_cpus.clear();
  CgroupPlace needed = place;
  if (!wanted.cpus) needed.parents.erase("cpu");
  if (wanted.hidden_devices.empty()) needed.parents.erase("devices");
  if (!reusable_ || needed != place_ || wanted != confinement_) {
    discard();
    place_ = std::move(needed);
    confinement_ = std::move(wanted);
    if (Status created = create(); !created) {
      discard();
      return created;
    }
  }
  earlier_cpu_ += cpu_time().value_or(Millis{0});
  return {};
}

Status JobCgroup::create() {
  // One that a killed shepherd left may have limits of its own.
  remove_cgroup(place_, number_);
  for (const std::string& made : cgroup_folders(place_, number_)) {
    if (mkdir(made.c_str(), 0755) != 0 && errno != EEXIST) return system_failure(made);
    // Runtimes size themselves by reading their limits here.
    chmod(made.c_str(), 0755);
    ALLOT_ASSIGN(posix::Descriptor entrance, posix::open_file(made + std::string(dialect().entrance), O_WRONLY));
    entrances_.push_back(std::move(entrance));
  }
  cpu_file_ = open_counter(folder("cpuacct"), dialect().cpu_file);
  peak_file_ = open_counter(folder("memory"), dialect().peak_file);
  memory_stat_file_ = open_counter(folder("memory"), "/memory.stat");
  oom_file_ = open_counter(folder("memory"), dialect().oom_file);
  reusable_ = true;
  return confine();
}

Status JobCgroup::confine() {
  if (confinement_.memory_bytes && oom_file_) {
    const std::string limit = std::to_string(*confinement_.memory_bytes);
    ALLOT_TRY(write_cgroup_file(folder("memory") + std::string(dialect().memory_limit_file), limit));
    const std::string swap = folder("memory") + std::string(dialect().swap_limit_file);
    if (posix::exists(swap)) ALLOT_TRY(write_cgroup_file(swap, unified() ? "0" : limit));
    limits_memory_ = true;
  }
  const std::string quota_file = folder("cpu") + (unified() ? "/cpu.max" : "/cpu.cfs_quota_us");
  if (confinement_.cpus && !folder("cpu").empty()) {
    const int64_t quota = confinement_.cpus->ticks * kCpuPeriodMicroseconds / Amount::kScale;
    // This fails where the controller is off, or the agent's own quota is tighter still.
    (void)write_cgroup_file(quota_file, std::to_string(std::max<int64_t>(quota, 1000)));
  }
  if (!confinement_.hidden_devices.empty() && !folder("devices").empty() && geteuid() == 0) {
    ALLOT_TRY((unified() ? hide_devices_v2 : hide_devices_v1)(folder("devices"), confinement_.hidden_devices));
    hides_devices_ = true;
  }
  return {};
}

void JobCgroup::discard() {
  entrances_.clear();
  for (posix::Descriptor* file : {&cpu_file_, &peak_file_, &memory_stat_file_, &oom_file_}) file->reset();
  remove_cgroup(place_, number_);
  place_ = {};
  earlier_cpu_ = {};
  reusable_ = limits_memory_ = hides_devices_ = false;
}

bool JobCgroup::enter() const {
  return std::all_of(entrances_.begin(), entrances_.end(),
                     [](const posix::Descriptor& entrance) { return write(entrance.get(), "0", 1) == 1; });
}

Status JobCgroup::adopt(int process) {
  reusable_ = false;
  for (const std::string& made : cgroup_folders(place_, number_))
    ALLOT_TRY(write_cgroup_file(made + "/cgroup.procs", std::to_string(process)));
  return {};
}

bool JobCgroup::kill_all() const {
  return kill_cgroup(place_, number_);
}

bool JobCgroup::was_removed() const {
  const std::vector<std::string> folders = cgroup_folders(place_, number_);
  return !folders.empty() && !posix::exists(folders.front());
}

std::optional<Millis> JobCgroup::cpu_time() const {
  const std::optional<int64_t> used = read_counter(cpu_file_, dialect().cpu_key);
  if (!used) return std::nullopt;
  return Millis{*used / dialect().cpu_units_a_millisecond} - earlier_cpu_;
}

std::optional<int64_t> JobCgroup::memory_bytes() const {
  const int64_t bytes = read_counter(memory_stat_file_, dialect().own_memory_key).value_or(0) +
                        read_counter(memory_stat_file_, dialect().shared_memory_key).value_or(0);
  return bytes > 2 * kLargestReusablePeak ? std::optional(bytes) : std::nullopt;
}

std::optional<int64_t> JobCgroup::peak_memory_bytes(int64_t file_bytes) {
  const std::optional<int64_t> peak = read_counter(peak_file_);
  if (!peak || *peak <= kLargestReusablePeak) return std::nullopt;
  reusable_ = false;
  const int64_t cached = read_counter(memory_stat_file_, dialect().cache_key).value_or(0) -
                         read_counter(memory_stat_file_, dialect().shared_memory_key).value_or(0);
  const int64_t own = *peak - std::max(cached, file_bytes);
  return own > 2 * kLargestReusablePeak ? std::optional(own) : std::nullopt;
}

bool JobCgroup::ran_out_of_memory() {
  const bool killed = read_counter(oom_file_, "oom_kill").value_or(0) > 0;
  if (killed) reusable_ = false;
  return killed;
}

std::string JobCgroup::folder(std::string_view controller) const {
  const auto parent = place_.parents.find(unified() ? kUnified : controller);
  return parent == place_.parents.end() ? "" : fmt::format("{}/{}{}", parent->second, place_.prefix, number_);
}

bool JobCgroup::unified() const {
  return place_.parents.contains(kUnified);
}

const CgroupDialect& JobCgroup::dialect() const {
  return unified() ? kVersion2 : kVersion1;
}

}  // namespace allot::agent
