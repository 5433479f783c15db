// How long a job is likely to run, from how long its user's last jobs did.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "negotiator/scheduler/model/told_state.h"

namespace allot::negotiator::forecast {

class RunTimes {
 public:
  explicit RunTimes(const ToldState& told);

  bool empty() const { return by_user_.empty(); }
  // The whole run of a job that has run for `so_far`. Absent if no past job is a guide.
  std::optional<Millis> likely(const Claim& claim, Millis so_far) const;

 private:
  std::map<std::string, std::vector<PastRun>> by_user_;  // the newest first
};

}  // namespace allot::negotiator::forecast
