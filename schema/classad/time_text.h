// Moments and durations as ClassAds write them.
#pragma once

#include <ctime>
#include <optional>
#include <string>
#include <string_view>

#include "schema/classad/value.h"

namespace allot::classad {

// 2027-03-01T12:00:00+01:00. When read, all after the date may be left out; with no offset it is local time.
std::string absolute_time_text(AbsoluteTime time);
std::optional<AbsoluteTime> parse_absolute_time(std::string_view text);

// [-][DAYS+][[HOURS:]MINUTES:]SECONDS. When read, also 1d2h3m4s.
std::string relative_time_text(RelativeTime time);
std::optional<RelativeTime> parse_relative_time(std::string_view text);

AbsoluteTime in_local_zone(int64_t unix_seconds);
// The date and time of day at its own offset.
std::tm calendar_of(AbsoluteTime time);

}  // namespace allot::classad
