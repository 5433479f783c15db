// The clock that the past of limits is dated by, and how it relates to the time of day.
#pragma once

#include <vector>

#include "schema/proto/limit_store.h"

namespace allot::negotiator::history {

// Since the record began. It runs on while the negotiator is away, and does not follow a step of the time of day.
using RecordTime = Millis;
inline constexpr RecordTime kNotYet = RecordTime::max();

// A stretch of the record's time, and the time of day at its start.
struct ClockSpan {
  RecordTime from{};
  RecordTime until{};
  WallTime wall{};
};

// A time of day that the clock jumped over has no place in the record, and one that it passed twice has two. So a step
// neither adds time nor takes any away.
class RecordClock {
 public:
  RecordClock(StoredRecordClock stored, RecordTime now) : stored_(std::move(stored)), now_(now) {}
  static RecordClock beginning_at(WallTime wall, bool pool_is_older) { return {{{{{}, wall}}, pool_is_older}, {}}; }

  // After a restart, when only the time of day can say how long the negotiator was away.
  void resume(Now now);
  // Returns whether the time of day has been stepped.
  bool follow(Now now);

  RecordTime now() const { return now_; }
  // The last time that the negotiator's clock showed this. It is negative for a time before the record began.
  RecordTime time_of(WallTime wall) const;
  RecordTime after(RecordTime start, Millis length) const;
  // The parts of the record so far that lie in a period, in the record's order.
  std::vector<ClockSpan> spans(WallTime from, WallTime until) const;
  // Boundaries are the steps, and the times of day (in UTC) that are multiples of `grain`.
  RecordTime boundary_after(RecordTime time, Millis grain) const;
  RecordTime boundary_up_to(RecordTime time, Millis grain) const;

  const StoredRecordClock& stored() const { return stored_; }

 private:
  std::vector<ClockSegment>::const_iterator segment_at(RecordTime time) const;
  RecordTime reading_at(WallTime wall) const;
  void step_to(WallTime wall);

  StoredRecordClock stored_;
  RecordTime now_;
  Now last_;
};

}  // namespace allot::negotiator::history
