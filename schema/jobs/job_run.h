// What a job that runs or has ended did: where and when, what it used of what it asked for, and what to ask for next
// time.
#pragma once

#include <optional>
#include <string>

#include "schema/classad/ad.h"
#include "schema/proto/report.h"

namespace allot {

// From the job's whole ad. Absent if it has not started, or waits to start again and is not held.
std::optional<JobRun> describe_run(const classad::Ad& job, WallTime now);

// The files of its latest attempt. Each is empty where the stream goes to no file, and both are before its first start.
struct OutputFiles {
  std::string output;
  std::string error;
};
OutputFiles output_files(const classad::Ad& job);

// As a shell would give it, of a job that has ended: 128 + N for signal N, and not 0 for a job that was cut short.
int exit_status_of(const classad::Ad& job);

}  // namespace allot
