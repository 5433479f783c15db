// What the options of sbatch, srun or salloc ask for, once they are read and before they become a job or a step.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/classad/ad.h"
#include "schema/jobs/job_shape.h"
#include "schema/posix/resource_limits.h"
#include "schema/proto/job_id.h"
#include "schema/proto/step.h"

namespace allot::tools::slurm {

enum class Submitter { sbatch = 1, srun = 2, salloc = 4 };

struct JobRequest {
  Submitter submitter = Submitter::sbatch;
  classad::Ad ad;  // the options that are simply attributes
  JobShape shape;
  std::vector<ProcRange> array;
  std::string exported = "ALL";
  ResourceLimits limits = posix::own_resource_limits();
  std::string cluster;
  bool unlimited_time = false;
  std::optional<Seconds> patience;  // --immediate
  std::vector<std::string> flags;   // the options that only the command itself reads, by name
  std::optional<std::string> wrap;
  std::optional<int> kill_command;
  std::vector<std::string> warnings;
  StepLaunch step;                          // what options say only of how tasks are launched
  std::vector<std::string> step_variables;  // the same as NAME=value, from which a job's srun takes them

  bool has(std::string_view flag) const { return contains(flags, flag); }
};

}  // namespace allot::tools::slurm
