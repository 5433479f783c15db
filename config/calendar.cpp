#include "config/calendar.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "schema/base/clock.h"
#include "schema/base/text.h"

namespace allot::config {
namespace {

constexpr int kDaysInWeek = 7;
constexpr int kMinutesInDay = 24 * 60;
constexpr uint32_t kEveryDay = (1U << kDaysInWeek) - 1;

std::optional<int> weekday_named(std::string_view word) {
  constexpr std::array kDays = {"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"};
  for (int day = 0; day < kDaysInWeek; ++day) {
    if (word.size() >= 3 && istarts_with(kDays[day], word)) return day;
  }
  return std::nullopt;
}

std::optional<int> minute_of_day(std::string_view text) {
  const std::vector<std::string_view> parts = split_exact(text, ':');
  if (parts.size() != 2) return std::nullopt;
  const auto hour = parse_integer(parts[0]);
  const auto minute = parse_integer(parts[1]);
  if (!hour || !minute || *hour < 0 || *hour > 24 || *minute < 0 || *minute > 59) return std::nullopt;
  const auto total = static_cast<int>(*hour * 60 + *minute);
  return total <= kMinutesInDay ? std::optional(total) : std::nullopt;
}

std::tm calendar_parts(WallTime time) {
  const std::time_t seconds = unix_seconds(time);
  std::tm parts{};
  localtime_r(&seconds, &parts);
  return parts;
}

bool in_window(const WeeklyWindow& window, WallTime now) {
  const std::tm parts = calendar_parts(now);
  const int minute = parts.tm_hour * 60 + parts.tm_min;
  const auto opens_on = [&](int day) { return ((window.days >> (day % kDaysInWeek)) & 1U) != 0; };
  const bool opened_today = opens_on(parts.tm_wday) && minute >= window.from_minute;
  if (window.from_minute < window.until_minute) return opened_today && minute < window.until_minute;
  return opened_today || (opens_on(parts.tm_wday + kDaysInWeek - 1) && minute < window.until_minute);
}

WallTime next_time_of_day(int minute, WallTime now) {
  for (int days_ahead = 0;; ++days_ahead) {
    std::tm parts = calendar_parts(now);
    parts.tm_mday += days_ahead;
    parts.tm_hour = minute / 60;
    parts.tm_min = minute % 60;
    parts.tm_sec = 0;
    parts.tm_isdst = -1;
    if (const WallTime time = from_unix_seconds(std::mktime(&parts)); time > now) return time;
  }
}

}  // namespace

Result<WeeklyWindow> parse_weekly_window(std::string_view text) {
  WeeklyWindow window = {.until_minute = kMinutesInDay};
  bool has_hours = false;
  for (const std::string& item : split_list(text)) {
    const std::vector<std::string_view> ends = split_exact(item, '-');
    const auto first_day = weekday_named(ends.front());
    const auto last_day = weekday_named(ends.back());
    const auto from = minute_of_day(ends.front());
    const auto until = minute_of_day(ends.back());
    if (ends.size() <= 2 && first_day && last_day) {
      for (int day = *first_day; day != *last_day; day = (day + 1) % kDaysInWeek) window.days |= 1U << day;
      window.days |= 1U << *last_day;
    } else if (ends.size() == 2 && from && until && *from < kMinutesInDay && !has_hours) {
      window.from_minute = *from;
      window.until_minute = *until;
      has_hours = true;
    } else {
      return fail("'{}' does not fit; write days and one span of hours, like Mon-Fri,08:00-18:00", printable(item));
    }
  }
  if (window.days == 0 && !has_hours) return fail("it gives neither days nor hours");
  if (window.days == 0) window.days = kEveryDay;
  return window;
}

bool in_force(const NamedLimit& limit, WallTime now) {
  return (!limit.from || now >= *limit.from) && (!limit.until || now < *limit.until) &&
         (!limit.during || in_window(*limit.during, now));
}

std::optional<WallTime> next_boundary(const NamedLimit& limit, WallTime now) {
  if (limit.from && now < *limit.from) return limit.from;
  if (limit.until && now >= *limit.until) return std::nullopt;
  if (!limit.during) return limit.until;
  return std::min({next_time_of_day(limit.during->from_minute, now), next_time_of_day(limit.during->until_minute, now),
                   limit.until.value_or(WallTime::max())});
}

std::optional<Period> period_around(ResetPeriod length, WallTime now) {
  if (length == ResetPeriod::none) return std::nullopt;
  const auto start_of = [&](int periods_ahead) {
    std::tm parts = calendar_parts(now);
    if (length == ResetPeriod::daily) {
      parts.tm_mday += periods_ahead;
    } else if (length == ResetPeriod::weekly) {
      parts.tm_mday += periods_ahead * kDaysInWeek - parts.tm_wday;
    } else {
      const int months = length == ResetPeriod::monthly ? 1 : length == ResetPeriod::quarterly ? 3 : 12;
      parts.tm_mon += periods_ahead * months - parts.tm_mon % months;
      parts.tm_mday = 1;
    }
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    parts.tm_isdst = -1;
    return from_unix_seconds(std::mktime(&parts));
  };
  return Period{start_of(0), start_of(1)};
}

std::span<const Recurrence> recurrences() {
  using std::chrono::days;
  constexpr uint32_t kWeekend = 1U | 1U << 6;
  static constexpr Recurrence kRecurrences[] = {{"HOURLY", std::chrono::hours(1), std::chrono::hours(1), kEveryDay},
                                                {"DAILY", days(1), days(1), kEveryDay},
                                                {"WEEKDAY", days(1), days(3), kEveryDay & ~kWeekend},
                                                {"WEEKEND", days(1), days(6), kWeekend},
                                                {"WEEKLY", days(7), days(7), kEveryDay}};
  return kRecurrences;
}

const Recurrence* recurrence_of(const Reservation& reservation) {
  for (const Recurrence& recurrence : recurrences()) {
    if (contains(reservation.flags, recurrence.flag)) return &recurrence;
  }
  return nullptr;
}

Period period_of(const Reservation& reservation, WallTime now) {
  const WallTime first = reservation.floats_ahead ? now + *reservation.floats_ahead : reservation.start;
  if (!reservation.duration || *reservation.duration >= std::chrono::years(1000)) return {first, WallTime::max()};
  const Seconds length = *reservation.duration;
  const Recurrence* recurrence = now < first + length || now == WallTime::max() ? nullptr : recurrence_of(reservation);
  if (recurrence == nullptr) return {first, first + length};
  const Seconds step = recurrence->shortest_step;
  const int64_t days = std::chrono::floor<std::chrono::days>(step).count();
  // The clocks may have been put back since the first, so the search begins a step early.
  for (int64_t steps = std::max<int64_t>((now - first - length) / step, 1);; ++steps) {
    std::tm parts = calendar_parts(first);
    parts.tm_mday += static_cast<int>(steps * days);
    parts.tm_isdst = -1;
    const WallTime start = days == 0 ? first + step * steps : from_unix_seconds(std::mktime(&parts));
    if (now < start + length && (recurrence->weekdays >> parts.tm_wday & 1U) != 0) return {start, start + length};
  }
}

}  // namespace allot::config
