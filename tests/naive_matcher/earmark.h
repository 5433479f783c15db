// The naive matcher's earmarks.
#pragma once

#include "tests/naive_matcher/limits.h"

namespace allot::naive {

class Earmark {
 public:
  // At the job's earliest start. Where there is none to foresee, on the machine that lacks least. Absent if the job can
  // never run, or a cap blocks it.
  static std::optional<Earmark> plan(const Pool& pool, Group& group, WallTime now, const std::vector<Earmark>& earlier);

  WallTime start() const { return start_; }
  // Whether a job that takes these until `ends` neither ends first nor fits beside it.
  bool is_delayed_by(const Limits& limits, WallTime ends) const;
  void start_beside(const Limits& limits, WallTime ends);

  // What it takes of a limit at that moment.
  int64_t takes(const std::string& limit, WallTime moment) const;
  // Whether a job that is planned to take so much from `start` until `ends` would delay it.
  bool is_delayed_by(const Limit& limit, WallTime start, WallTime ends) const;
  WallTime ends() const { return ends_; }
  void make_room_for(const Earmark& later);

 private:
  WallTime start_;
  WallTime ends_;
  std::map<std::string, int64_t> needs_;
  std::map<std::string, int64_t> spare_;  // what will be left of each limit once the job has started
};

}  // namespace allot::naive
