// Makes a job's processes: in its cgroup, in a session of their own, and as its user before any file is opened.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "startd_agent/containment/job_cgroup.h"
#include "startd_agent/containment/lifelines.h"
#include "startd_agent/shepherd/variables.h"
#include "startd_agent/spool/launch_failure.h"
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
  bool terminal = false;    // the first stream is one, and serves for all three
  std::string file_label;   // starts each line of output that goes to a file
  int wait_for = -1;        // a pipe whose other end closes when the files may be opened
  int holds = -1;           // such an end, which closes when they are open
  std::vector<int> cpus;    // to be bound to, in place of the job's
  posix::Descriptor pmi;    // its socket to the step's PMI server
  std::string task_prolog;  // its step's, which runs after the site's
  std::string notice;       // for its error stream
};

// Nothing here blocks: each child opens its own files. The processes die with this object, or with its process.
class Launcher {
 public:
  Launcher(const Order& order, const JobCgroup& cgroup, const LeaseFile& lease)
      : order_(order), cgroup_(cgroup), lease_(lease) {}

  Result<int> start_command(ProcessPlan plan);
  // It has its folder and its files, and its program has not failed to start.
  bool command_has_begun() const;
  // Once its process has ended.
  std::optional<LaunchFailure> command_failure() const;
  // A task that cannot start says why on its error stream, and exits with the error's number.
  Result<int> start_task(ProcessPlan plan);
  // A process of the job's that only does `work`, with every signal blocked and no descriptor but those that are kept.
  Result<int> start_helper(const std::vector<int>& kept, const std::function<void()>& work);

 private:
  struct Report;

  const Order& order_;
  const JobCgroup& cgroup_;
  const LeaseFile& lease_;
  Lifelines lifelines_;
  std::shared_ptr<Report> report_;  // in memory that the command's process shares until its program runs
};

// Makes the calling process the user for good. False, with errno set, if it may not.
bool become_job_user(const JobUser& user);

// Sets an outcome's exit code and signal from what wait() gave.
void set_wait_status(Outcome& outcome, int status);

}  // namespace allot::agent
