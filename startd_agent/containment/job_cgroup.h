// The cgroup in which one shepherd runs its jobs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/posix/descriptor.h"
#include "schema/proto/shepherd.h"

namespace allot::agent {

struct CgroupDialect;

// Making a cgroup costs more than a short job does, so one serves job after job for as long as they are confined alike
// and leave little behind. Every figure is of the present job alone, and absent where the kernel does not keep it.
class JobCgroup {
 public:
  explicit JobCgroup(int number) : number_(number) {}
  JobCgroup(const JobCgroup&) = delete;
  ~JobCgroup() { discard(); }

  // After a failure it is as if the place had no cgroups.
  Status prepare(const CgroupPlace& place, const Confinement& confinement);
  // Moves the calling process in, which must have one thread. It allocates nothing, and a failure sets errno.
  bool enter() const;
  // Moves another process in.
  Status adopt(int process);
  bool exists() const { return !entrances_.empty(); }
  // Returns whether there was anything.
  bool kill_all() const;
  void do_not_reuse() { reusable_ = false; }
  // As systemd does once it has killed a unit's processes.
  bool was_removed() const;

  bool limits_memory() const { return limits_memory_; }
  bool hides_devices() const { return hides_devices_; }
  std::optional<Millis> cpu_time() const;
  // These two leave out the files that the kernel caches, and are absent too for a job so small that what earlier ones
  // left would show. The kernel's own peak has files in it that may be gone by now, so all of the `file_bytes` that the
  // job read and wrote are taken off it.
  std::optional<int64_t> memory_bytes() const;
  std::optional<int64_t> peak_memory_bytes(int64_t file_bytes);
  bool ran_out_of_memory();

 private:
  Status create();
  Status confine();
  void discard();
  // Empty if the controller is not there.
  std::string folder(std::string_view controller) const;
  bool unified() const;
  const CgroupDialect& dialect() const;

  int number_;
  CgroupPlace place_;
  Confinement confinement_;
  bool reusable_ = false;
  bool limits_memory_ = false;
  bool hides_devices_ = false;
  std::vector<posix::Descriptor> entrances_;
  posix::Descriptor cpu_file_;
  posix::Descriptor peak_file_;
  posix::Descriptor memory_stat_file_;
  posix::Descriptor oom_file_;
  Millis earlier_cpu_{};
};

}  // namespace allot::agent
