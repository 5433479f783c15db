// Jobs that once ran, as a log tells of them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/job_id.h"
#include "schema/proto/pool_calls.h"
#include "schema/proto/request.h"

namespace allot::tools {

// A job, or all the jobs of a cluster, having started or having left the queue.
struct Milestone {
  int64_t cluster = 0;
  std::optional<int64_t> proc;
  bool is_start = false;

  auto operator<=>(const Milestone&) const = default;
};

struct Prerequisite {
  Milestone milestone;
  Seconds delay{};
};

struct TokenStep {
  Millis after{};  // of work since the last step, or the start. The job does none while it waits for tokens.
  Tres given_back;
  Tres taken;
};

// What a pool's own history knows of one attempt of a job, beyond what a log would.
struct QueueDetails {
  JobId id;
  int64_t nice = 0;
  int64_t at_most = 0;  // of the jobs with its `throttle` may run at once; 0 is any number
  std::string throttle;
  std::vector<std::string> groups;
  bool owner_is_admin = false;
  std::string job_template;
  std::string priority_level;
  std::optional<Seconds> time_limit;  // as it was; `run_time` has what it ran over that

  WallTime not_before{};
  bool has_dependency = false;  // so `not_before` may be when another job ended
  std::vector<Prerequisite> prerequisites;
  bool any_will_do = false;
  std::vector<TokenStep> token_steps;

  bool is_first = true;
  std::optional<size_t> next_attempt;  // a place in the workload
  Millis pause{};                      // before that may start
  std::optional<WallTime> withdrawn;   // its length is not known, and it was queued until then
  bool counted = true;                 // false for what only takes room: it is not the last attempt of an ended job
};

struct PastJob {
  WallTime submitted{};
  Millis run_time{};
  // Without `details`, `per_machine` holds the whole job's amounts, and `machines` is 0 if any number will do.
  Request request;
  int64_t priority = 0;
  std::optional<WallTime> started;  // really, where that is known
  Millis waited{};                  // until then
  std::shared_ptr<const QueueDetails> details;

  bool counted() const { return details == nullptr || details->counted; }
};

// How many jobs were left out, by the reason in words.
using LeftOut = std::map<std::string, int64_t>;

struct Workload {
  std::vector<PastJob> jobs;
  LeftOut dropped;
  std::vector<std::string> warnings;
  std::map<std::string, std::map<WallTime, Amount>> outside;  // by token: the seats in use elsewhere from each time on
  std::map<std::string, std::vector<Outage>> outages;         // by machine
};

// The Standard Workload Format, plain or gzipped. An error names the file and the line.
Result<Workload> read_swf(const std::string& path);
// What `sacct` printed, with its heading, in columns or with --parsable. What cannot be read of a row is passed over
// with a warning, unless no row can be read.
Result<Workload> read_sacct(const std::string& path);

}  // namespace allot::tools
