#include "negotiator/core/history/record_clock.h"

#include <algorithm>
#include <utility>

namespace allot::negotiator::history {
namespace {

constexpr Seconds kSmallestStep{1};
constexpr std::chrono::hours kLongAbsence{1};

}  // namespace

RecordTime RecordClock::reading_at(WallTime wall) const {
  return stored_.segments.back().from + (wall - stored_.segments.back().wall);
}

std::vector<ClockSegment>::const_iterator RecordClock::segment_at(RecordTime time) const {
  const auto& segments = stored_.segments;
  return std::ranges::upper_bound(segments.begin() + 1, segments.end(), time, {}, &ClockSegment::from) - 1;
}

void RecordClock::step_to(WallTime wall) {
  const Millis back = reading_at(wall) < now_ ? now_ - reading_at(wall) : Millis{};
  stored_.segments.push_back({now_, wall});
  if (back < kLongAbsence || stored_.away_until == stored_.away_from) return;
  // The clock was far ahead, so that much of the last long absence was its error.
  const RecordTime until = stored_.away_until;
  stored_.away_until = std::max(stored_.away_from, until - back);
  const auto within = segment_at(stored_.away_until);
  const ClockSegment resumed{until, within->wall + (until - within->from)};
  const bool has_successor = (within + 1)->from == until;
  const auto skipped = stored_.segments.insert(within + 1, {stored_.away_until, {}, true});
  if (!has_successor) stored_.segments.insert(skipped + 1, resumed);
}

void RecordClock::resume(Now now) {
  last_ = now;
  const RecordTime reading = reading_at(now.wall);
  if (reading < now_) return step_to(now.wall);
  if (reading - now_ >= kLongAbsence) {
    stored_.away_from = now_;
    stored_.away_until = reading;
  }
  now_ = reading;
}

bool RecordClock::follow(Now now) {
  const Now last = std::exchange(last_, now);
  const Millis passed = std::max(now.boot - last.boot, Millis{});
  if (std::chrono::abs(now.wall - last.wall - passed) < kSmallestStep) {
    now_ = std::max(now_, reading_at(now.wall));
    return false;
  }
  now_ += passed;
  step_to(now.wall);
  return true;
}

RecordTime RecordClock::time_of(WallTime wall) const {
  RecordTime until = now_;
  for (auto segment = stored_.segments.rbegin(); segment != stored_.segments.rend(); until = (segment++)->from) {
    const RecordTime time = segment->from + (wall - segment->wall);
    if (!segment->skipped && time >= segment->from && time <= until) return time;
  }
  const WallTime began = stored_.segments.front().wall;
  return wall < began ? wall - began : now_;
}

RecordTime RecordClock::after(RecordTime start, Millis length) const {
  RecordTime end = start + length;
  for (auto segment = segment_at(start) + 1; segment != stored_.segments.end() && segment->from < end; ++segment) {
    if (segment->skipped) end += (segment + 1)->from - segment->from;
  }
  return end;
}

std::vector<ClockSpan> RecordClock::spans(WallTime from, WallTime until) const {
  std::vector<ClockSpan> found;
  for (auto segment = stored_.segments.begin(); segment != stored_.segments.end(); ++segment) {
    const RecordTime end = segment + 1 == stored_.segments.end() ? now_ : (segment + 1)->from;
    const WallTime first = std::max(from, segment->wall);
    const WallTime last = std::min(until, segment->wall + (end - segment->from));
    if (segment->skipped || first >= last) continue;
    found.push_back({segment->from + (first - segment->wall), segment->from + (last - segment->wall), first});
  }
  return found;
}

RecordTime RecordClock::boundary_after(RecordTime time, Millis grain) const {
  const auto segment = segment_at(time);
  const RecordTime next = time + grain - (segment->wall + (time - segment->from)).time_since_epoch() % grain;
  return segment + 1 == stored_.segments.end() ? next : std::min(next, (segment + 1)->from);
}

RecordTime RecordClock::boundary_up_to(RecordTime time, Millis grain) const {
  const auto segment = segment_at(time);
  return std::max(segment->from, time - (segment->wall + (time - segment->from)).time_since_epoch() % grain);
}

}  // namespace allot::negotiator::history
