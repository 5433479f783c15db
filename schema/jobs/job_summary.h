// A job's ad in the few words that a table of jobs shows.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/classad/ad.h"
#include "schema/proto/job_id.h"

namespace allot {

struct JobSummary {
  std::string user;
  std::string state;  // waiting, running or held; or how it ended, such as completed, failed or timeout
  std::string name;   // or else its command line
  std::string needs;  // "2 CPUs, 4G, 1 GPU"
  std::string limits;
  std::string partition;
  std::string qos;
  std::string account;
  std::string machines;   // where it runs, or last ran
  std::string reason;     // why it waits, is held or ended
  int64_t submitted = 0;  // Unix seconds
  std::optional<int64_t> ended;
  Seconds run_time{};  // of the present attempt, or of all that have ended
};

JobSummary summarise_job(const classad::Ad& job, WallTime now);
// All that summarise_job() reads.
std::vector<std::string> summary_attributes();

// What the job asks for on each machine. Once it has started, an expression may give the next attempt's figure, so then
// it is what the job holds.
std::optional<double> request_in_force(const classad::Ad& job, std::string_view attribute, const std::string& resource);

// "7.0", "7.0-99", or "7.1-9:2" for every second proc.
std::string describe_jobs(int64_t cluster, const ProcRange& procs);

}  // namespace allot
