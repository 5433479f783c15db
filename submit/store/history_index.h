// Whose the entries of the history are and when they were made, kept in memory so that no commit or query scans for it.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "submit/core/base/effects.h"

namespace allot::submit {

class HistoryIndex {
 public:
  // A row of ended jobs, or the record of a cluster whose rows all come before it.
  struct Entry {
    int64_t position = 0;
    int32_t bytes = 0;
    bool is_row = false;
  };
  // The positions after `above`, to `up_to`.
  struct Span {
    int64_t above = 0;
    int64_t up_to = 0;
  };

  HistoryIndex() = default;
  HistoryIndex(const HistoryIndex&) = delete;

  // The position of the last entry that was added. They are added in order.
  int64_t end() const { return end_; }
  int64_t bytes() const { return bytes_; }
  int64_t rows() const { return rows_; }
  // No entry that has been removed is later than this. Absent if none has been.
  std::optional<WallTime> gaps_until() const { return gaps_until_; }
  void add(std::string_view owner, Entry entry, WallTime recorded);

  // Removes and returns entries until the limits are met, each time the oldest of the user who has most of what is in
  // excess. It stops at about `most` entries, or at one that is after the position `keep_above`.
  std::vector<Entry> trim(const HistoryLimits& limits, int64_t keep_above, size_t most);

  // Holds every row up to that position that was recorded at `since` or later. A clock may have been put back, so the
  // order of the rows says nothing of their times.
  Span span_since(WallTime since, int64_t up_to) const;

 private:
  struct Owner {
    std::deque<Entry> entries;
    int64_t rows = 0;
    int64_t bytes = 0;
  };
  // The owner who has most comes first, and of those the one with the oldest entry.
  using Ranking = std::set<std::tuple<int64_t, int64_t, Owner*>>;
  // Rows that are near one another.
  struct Stretch {
    int64_t rows = 0;
    WallTime latest = WallTime::min();
  };

  void rank(Owner& owner);
  void unrank(Owner& owner);
  void count(Owner& owner, const Entry& entry, int64_t sign);

  std::map<std::string, Owner, std::less<>> owners_;
  Ranking by_rows_;
  Ranking by_bytes_;
  std::map<int64_t, Stretch> stretches_;
  int64_t rows_ = 0;
  int64_t bytes_ = 0;
  int64_t end_ = 0;
  std::optional<WallTime> gaps_until_;
  bool after_gap_ = false;
};

}  // namespace allot::submit
