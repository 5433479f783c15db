// Makes a job's processes: in its cgroup, in a session of their own, and as its user before any file is opened.
#pragma once

#include <array>
#include <string>
#include <variant>
#include <vector>

#include "startd_agent/containment/job_cgroup.h"
#include "startd_agent/shepherd/variables.h"
#include "startd_agent/spool/lease_file.h"

namespace allot::agent {

// A descriptor, or else a file, or else /dev/null.
struct StreamPlan {
  posix::Descriptor descriptor;
  std::string path;
  bool truncate = false;
};

struct ProcessPlan {
  std::vector<std::string> words;  // the first is looked up on the PATH of `variables`
  Variables variables;
  std::string folder;
  uint32_t umask = 022;
  ResourceLimits limits;
  std::array<StreamPlan, 3> streams;
  bool make_folders = false;
  bool terminal = false;   // the first stream is one, and serves for all three
  std::string file_label;  // starts each line of output that goes to a file
  int wait_for = -1;       // a pipe whose other end closes when the files may be opened
};

class Launcher {
 public:
  Launcher(const Order& order, const JobCgroup& cgroup, const LeaseFile& lease)
      : order_(order), cgroup_(cgroup), lease_(lease) {}

  // The process id, or how the attempt ended. It shares the shepherd's memory until the program runs, which makes it
  // cheap, and blocks the shepherd meanwhile: it is for a job that has no other process.
  std::variant<int, Outcome> start_command(ProcessPlan plan) const;
  // Never blocks. A task that cannot start says why on its error stream, and exits with the error's number.
  Result<int> start_task(ProcessPlan plan) const;

 private:
  const Order& order_;
  const JobCgroup& cgroup_;
  const LeaseFile& lease_;
};

// Makes the calling process the user for good. False, with errno set, if it may not.
bool become_job_user(const JobUser& user);

// Sets an outcome's exit code and signal from what wait() gave.
void set_wait_status(Outcome& outcome, int status);

}  // namespace allot::agent
