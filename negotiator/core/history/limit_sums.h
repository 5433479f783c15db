// The arithmetic of the record: turning one limit's changes into entries, and adding entries up.
#pragma once

#include <functional>
#include <vector>

#include "negotiator/core/history/record_clock.h"

namespace allot::negotiator::history {

// The times at which an entry that has a change within it must end.
struct Boundaries {
  std::function<RecordTime(RecordTime)> after;
  std::function<RecordTime(RecordTime)> up_to;
};

// The clock must outlive them.
Boundaries boundaries_of(const RecordClock& clock, Millis grain);

// Moves `levels` on to `until` through the changes up to then, and appends entries for that time. A change that is
// dated before `levels` corrects the use in the entries that are given, but not how long the limit was full in them.
void sum_changes(LimitLevels& levels, std::vector<LimitChange> changes, RecordTime until, const Boundaries& boundaries,
                 std::vector<LimitEntry>& entries);

// Joins the neighbours that lie between the same two boundaries.
void merge_entries(std::vector<LimitEntry>& entries, const Boundaries& boundaries);

// Adds so much of `part`. Peaks and the maximum become the higher of the two.
void add_sums(LimitSums& total, const LimitSums& part, double fraction, bool with_parties);

// What one second comes to at these levels, without parties.
LimitSums sums_of_a_second(const LimitLevels& levels);

inline double in_seconds(Millis length) {
  return std::chrono::duration<double>(length).count();
}

// A token with no maximum can be held past what an Amount holds. The total then wraps, and comes right again later.
inline int64_t wrapping_sum(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

}  // namespace allot::negotiator::history
