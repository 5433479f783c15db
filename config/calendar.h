// When a LimitName= record or a reservation is in force, and when use is reset. Days and hours are in local time.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "schema/base/result.h"
#include "schema/proto/accounts.h"
#include "schema/proto/settings.h"

namespace allot::config {

// Days, hours or both, split by commas: "Mon-Fri,08:00-18:00", "Sat,Sun", "22:00-06:00".
Result<WeeklyWindow> parse_weekly_window(std::string_view text);

// Whether From, Until and During all admit this time.
bool in_force(const NamedLimit& limit, WallTime now);

// The next time after `now` at which in_force() may change.
std::optional<WallTime> next_boundary(const NamedLimit& limit, WallTime now);

inline constexpr std::array<std::string_view, 6> kResetPeriods{"NONE",    "DAILY",     "WEEKLY",
                                                               "MONTHLY", "QUARTERLY", "YEARLY"};

struct Period {
  WallTime start;
  WallTime end;
};

// The day, week from Sunday, month, quarter or year that holds `now`.
std::optional<Period> period_around(ResetPeriod length, WallTime now);

// A flag by which a reservation comes back, at the same local time.
struct Recurrence {
  std::string_view flag;
  Seconds shortest_step;  // from one start to the next
  Seconds longest_step;
  uint32_t weekdays = 0;  // on which it may start; bit 0 is Sunday
};

// Null for a reservation that does not repeat.
const Recurrence* recurrence_of(const Reservation& reservation);
std::span<const Recurrence> recurrences();

// The reservation's period as it stands at `now`: for one that repeats, the first that has not ended. One with no
// duration ends at WallTime::max().
Period period_of(const Reservation& reservation, WallTime now);

}  // namespace allot::config
