// The value of --vary.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace allot::tools {

// The numbers of seats to try for one token.
struct SeatRange {
  std::string token;
  std::vector<int64_t> seats;
};

// "vcs=2..12", "vcs=10..100:10" or "vcs=2,4,8".
Result<SeatRange> parse_seat_range(std::string_view text);

}  // namespace allot::tools
