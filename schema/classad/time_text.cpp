#include "schema/classad/time_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include "schema/base/text.h"

namespace allot::classad {
namespace {

// Keeps years within four digits, and every sum below far from overflow.
constexpr int64_t kFarthestSeconds = 253'402'300'799;

// Takes `width` digits, after at most one of `separators`.
std::optional<int> take_time_field(std::string_view& text, size_t width, std::string_view separators) {
  std::string_view rest = text;
  if (!rest.empty() && separators.find(rest[0]) != std::string_view::npos) rest.remove_prefix(1);
  if (rest.size() < width || rest.find_first_not_of("0123456789") < width) return std::nullopt;
  text = rest.substr(width);
  return static_cast<int>(parse_integer(rest.substr(0, width)).value_or(0));
}

}  // namespace

AbsoluteTime in_local_zone(int64_t unix_seconds) {
  const std::time_t moment = std::clamp(unix_seconds, -kFarthestSeconds, kFarthestSeconds);
  std::tm local{};
  localtime_r(&moment, &local);
  return {unix_seconds, local.tm_gmtoff};
}

std::tm calendar_of(AbsoluteTime time) {
  const std::time_t moment = std::clamp(time.seconds, -kFarthestSeconds, kFarthestSeconds) + time.offset_seconds;
  std::tm fields{};
  gmtime_r(&moment, &fields);
  return fields;
}

std::string absolute_time_text(AbsoluteTime time) {
  const std::tm at = calendar_of(time);
  const int64_t minutes = std::abs(time.offset_seconds) / 60;
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}{:02}:{:02}", at.tm_year + 1900, at.tm_mon + 1, at.tm_mday,
                     at.tm_hour, at.tm_min, at.tm_sec, time.offset_seconds < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

std::optional<AbsoluteTime> parse_absolute_time(std::string_view text) {
  text = trim(text);
  const std::optional<int> year = take_time_field(text, 4, "");
  const std::optional<int> month = take_time_field(text, 2, "-/");
  const std::optional<int> day = take_time_field(text, 2, "-/");
  if (!year || !month || !day || *month < 1 || *month > 12 || *day < 1 || *day > 31) return std::nullopt;
  std::tm fields{};
  fields.tm_year = *year - 1900;
  fields.tm_mon = *month - 1;
  fields.tm_mday = *day;
  fields.tm_hour = take_time_field(text, 2, "T ").value_or(0);
  fields.tm_min = take_time_field(text, 2, ":").value_or(0);
  fields.tm_sec = take_time_field(text, 2, ":").value_or(0);
  fields.tm_isdst = -1;
  text = trim(text);
  if (text.empty()) return in_local_zone(std::mktime(&fields));
  if (iequals(text, "Z")) return AbsoluteTime{timegm(&fields), 0};
  const int64_t sign = text[0] == '-' ? -1 : 1;
  const std::optional<int> hours = take_time_field(text, 2, "+-");
  const int minutes = take_time_field(text, 2, ":").value_or(0);
  if (!hours || !text.empty()) return std::nullopt;
  const int64_t offset = sign * (*hours * 3600 + minutes * 60);
  return AbsoluteTime{timegm(&fields) - offset, offset};
}

std::string relative_time_text(RelativeTime time) {
  const int64_t millis = Value(std::round(std::abs(time.seconds) * 1000)).as_integer().value_or(0);
  const int64_t whole = millis / 1000;
  std::string text = time.seconds < 0 ? "-" : "";
  if (whole >= 86400) {
    text += fmt::format("{}+{:02}:{:02}:{:02}", whole / 86400, whole / 3600 % 24, whole / 60 % 60, whole % 60);
  } else if (whole >= 3600) {
    text += fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
  } else if (whole >= 60) {
    text += fmt::format("{}:{:02}", whole / 60, whole % 60);
  } else {
    text += std::to_string(whole);
  }
  return millis % 1000 == 0 ? text : fmt::format("{}.{:03}", text, millis % 1000);
}

std::optional<RelativeTime> parse_relative_time(std::string_view text) {
  text = trim(text);
  const double sign = text.starts_with('-') ? -1 : 1;
  if (sign < 0) text.remove_prefix(1);
  double total = 0;
  double clock = 0;  // the fields before the last colon, in seconds
  do {
    double number = 0;
    const auto [end, problem] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    if (problem != std::errc() || !std::isfinite(number)) return std::nullopt;
    text = trim(text.substr(end - text.begin()));
    switch (text.empty() ? 's' : to_lower(text.substr(0, 1))[0]) {
      case '+':
      case 'd':
        total += number * 86400;
        break;
      case 'h':
        total += number * 3600;
        break;
      case 'm':
        total += number * 60;
        break;
      case 's':
        total += number;
        break;
      case ':':
        clock = (clock + number) * 60;
        break;
      default:
        return std::nullopt;
    }
    if (!text.empty()) text = trim(text.substr(1));
  } while (!text.empty());
  return RelativeTime{sign * (total + clock)};
}

}  // namespace allot::classad
