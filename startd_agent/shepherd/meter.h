// Adds up what a job's processes use.
#pragma once

#include <map>

#include <sys/resource.h>

#include "schema/proto/claim.h"
#include "startd_agent/containment/job_cgroup.h"

namespace allot::agent {

// Processes that have ended are counted exactly, as they are reaped. Those that live are sampled.
class Meter {
 public:
  void add_reaped(const rusage& usage);
  // Looks at every descendant of this process, and returns the memory that they have now, in bytes.
  int64_t sample(const JobCgroup& cgroup);
  // The last sample is out of date.
  void all_reaped();

  // As of the last sample, by the session of each living process. A step's task leads a session of its own.
  const std::map<int, Measured>& by_session() const { return by_session_; }

  Measured measured() const;
  // With the cgroup's figures where they are higher: it also sees processes that nobody waited for.
  Measured measured(JobCgroup& cgroup) const;

 private:
  std::chrono::microseconds user_{}, system_{};
  Millis living_user_{}, living_system_{};
  bool all_counted_ = false;  // no process lives, so the bytes that were read and written are known
  std::map<int, Measured> by_session_;
  int64_t peak_bytes_ = 0;
  int64_t peak_virtual_bytes_ = 0;
  int64_t page_faults_ = 0;
  int64_t bytes_read_ = 0;
  int64_t bytes_written_ = 0;
};

}  // namespace allot::agent
