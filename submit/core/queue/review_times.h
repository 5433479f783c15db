// When each block is next to be reviewed, by owner, so that no user's reviews stand behind another's.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "schema/proto/job_id.h"

namespace allot::submit {

class ReviewTimes {
 public:
  // Each owner's earliest review, in order of time.
  using Firsts = std::set<std::pair<WallTime, uint32_t>>;

  void insert(uint32_t owner, WallTime time, JobId block);
  void erase(uint32_t owner, WallTime time, JobId block);
  bool contains(uint32_t owner, WallTime time, JobId block) const;
  size_t size() const;

  const Firsts& firsts() const { return firsts_; }
  // Takes out the owner's earliest, if its time has come.
  std::optional<JobId> take_due(uint32_t owner, WallTime now);

 private:
  std::map<uint32_t, std::set<std::pair<WallTime, JobId>>> by_owner_;
  Firsts firsts_;
};

}  // namespace allot::submit
