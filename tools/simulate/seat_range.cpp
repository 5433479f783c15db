#include "tools/simulate/seat_range.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/resources/amount.h"
#include "schema/resources/limit_list.h"

namespace allot::tools {

Result<SeatRange> parse_seat_range(std::string_view text) {
  constexpr int64_t kMostSeatsTried = 100;
  const auto misread = [&] {
    return fail("'{}' is not a token and its seats, as in vcs=2..12, vcs=10..100:10 or vcs=2,4,8", printable(text));
  };
  const auto count_in = [](std::string_view word) {
    const std::optional<int64_t> count = parse_integer(trim(word));
    return count >= 0 && count < kLargestAmount.floor() ? count : std::nullopt;
  };
  const std::vector<std::string_view> sides = split_exact(text, '=');
  SeatRange range{to_lower(trim(sides.front()))};
  if (range.token.starts_with(kTokenPrefix)) range.token.erase(0, kTokenPrefix.size());
  if (sides.size() != 2 || !is_token_name(range.token)) return misread();
  for (const std::string_view item : split_exact(sides.back(), ',')) {
    const std::vector<std::string_view> parts = split_exact(item, ':');
    const size_t dots = parts.front().find("..");
    const auto first = count_in(parts.front().substr(0, dots));
    const auto last = dots == std::string_view::npos ? first : count_in(parts.front().substr(dots + 2));
    const auto step = parts.size() == 1 ? 1 : count_in(parts.back());
    if (!first || !last || !step || *step == 0 || *first > *last || parts.size() > 2) return misread();
    if (std::ssize(range.seats) + (*last - *first) / *step >= kMostSeatsTried)
      return fail("'{}' would take over {} replays; give a step, as in vcs=10..500:10", printable(text),
                  kMostSeatsTried);
    for (int64_t seats = *first; seats <= *last; seats += *step) range.seats.push_back(seats);
  }
  std::ranges::sort(range.seats);
  range.seats.erase(std::unique(range.seats.begin(), range.seats.end()), range.seats.end());
  return range;
}

}  // namespace allot::tools
