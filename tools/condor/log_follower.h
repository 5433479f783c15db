// Follows a job event log to learn which of its jobs have ended.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "schema/jobs/job_id.h"

namespace allot::tools::condor {

class LogFollower {
 public:
  // With a name, other jobs' events are passed over.
  explicit LogFollower(std::optional<JobName> only) : only_(only) {}

  // Takes the log's next bytes, cut anywhere. Returns a line such as "12.0 completed" for each change of state.
  std::string feed(std::string_view bytes);

  int64_t ended() const { return ended_; }
  bool has_seen_jobs() const { return ended_ > 0 || !unfinished_.empty(); }
  bool all_ended() const { return ended_ > 0 && unfinished_.empty(); }

 private:
  std::string take_event(std::string_view heading);

  std::optional<JobName> only_;
  std::string partial_line_;
  std::string heading_;  // of the event being read; it counts once its closing "..." has come
  std::set<JobId> unfinished_;
  int64_t ended_ = 0;
};

}  // namespace allot::tools::condor
