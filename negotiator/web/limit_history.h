// The recent past of each limit, kept in memory for the page's plots.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "schema/proto/report.h"

namespace allot::web {

struct LimitSample {
  WallTime time{};
  Amount used;
  std::optional<Amount> maximum;
  int64_t waiting = 0;
};

// "LIMIT|KEY|RESOURCE".
std::string series_name(const Blocker& limit);

// Its memory is bounded: a series keeps only changes, and its older ones ever more coarsely.
class LimitHistory {
 public:
  static constexpr Seconds kSpan = std::chrono::hours{24};
  static constexpr size_t kMostSamples = 480;
  static constexpr size_t kMostSeries = 2000;

  // A limit that is not in the list counts as unused.
  void record(const LimitList& list, WallTime now);

  // Each sample holds until the next. The first may be from before `from`.
  std::vector<LimitSample> since(std::string_view series, WallTime from) const;

 private:
  std::map<std::string, std::deque<LimitSample>, std::less<>> series_;
};

}  // namespace allot::web
