// The dates of schema/base/units.h.
#include <array>
#include <cctype>
#include <ctime>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/base/units.h"

namespace allot {
namespace {

std::tm local_parts(WallTime time) {
  const std::time_t seconds = unix_seconds(time);
  std::tm parts{};
  localtime_r(&seconds, &parts);
  return parts;
}

WallTime from_local_parts(std::tm parts) {
  parts.tm_isdst = -1;
  return from_unix_seconds(std::mktime(&parts));
}

// The first of `formats` that reads all of `text`, on top of the start of today.
template <size_t N>
std::optional<std::tm> read_parts(const std::string& text, const std::array<const char*, N>& formats, WallTime now) {
  for (const char* format : formats) {
    std::tm parts = local_parts(now);
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    const char* end = strptime(text.c_str(), format, &parts);
    if (end != nullptr && *end == '\0') return parts;
  }
  return std::nullopt;
}

bool is_real_day(const std::tm& parts) {
  using namespace std::chrono;
  return (year{parts.tm_year + 1900} / (parts.tm_mon + 1) / parts.tm_mday).ok();
}

std::optional<WallTime> read_date(std::string text, WallTime now) {
  constexpr std::array kFormats = {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H",    "%Y-%m-%d %H:%M:%S",
                                   "%Y-%m-%d %H:%M",    "%Y-%m-%d",       "%m/%d",          "%m/%d/%y",
                                   "%m/%d/%Y",          "%m/%d-%H:%M",    "%m/%d-%H:%M:%S", "%m/%d/%y-%H:%M",
                                   "%m/%d/%y-%H:%M:%S", "%m.%d",          "%m.%d.%y"};
  const bool utc = text.ends_with('Z');
  if (utc) text.pop_back();
  std::optional<std::tm> parts = read_parts(text, kFormats, now);
  // strptime also takes one digit for a field, so only the length keeps a bare year from being read as a date.
  if (!parts && text.find_first_not_of("0123456789") == std::string::npos && (text.size() == 4 || text.size() == 6))
    parts = read_parts(text, std::array{text.size() == 4 ? "%m%d" : "%m%d%y"}, now);
  if (!parts || !is_real_day(*parts)) return std::nullopt;
  return utc ? from_unix_seconds(timegm(&*parts)) : from_local_parts(*parts);
}

std::optional<WallTime> read_time_of_day(std::string text, WallTime now, Bias bias) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kNames = {
      {{"MIDNIGHT", "0:00"}, {"ELEVENSES", "11:00"}, {"NOON", "12:00"}, {"FIKA", "15:00"}, {"TEATIME", "16:00"}}};
  for (const auto& [name, time] : kNames) {
    if (text == name) text = time;
  }
  std::optional<std::tm> parts =
      read_parts(text, std::array{"%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%I %p"}, now);
  if (!parts) return std::nullopt;
  if (bias == Bias::future && from_local_parts(*parts) < now) ++parts->tm_mday;
  return from_local_parts(*parts);
}

std::optional<WallTime> read_relative(std::string_view text, WallTime now) {
  if (text == "YESTERDAY" || text == "TODAY" || text == "TOMORROW") {
    std::tm parts = local_parts(now);
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    parts.tm_mday += int{text == "TOMORROW"} - int{text == "YESTERDAY"};
    return from_local_parts(parts);
  }
  if (!text.starts_with("NOW")) return std::nullopt;
  const std::string_view offset = trim(text.substr(3));
  if (offset.empty()) return now;
  const Result<Seconds> length = parse_duration(offset.substr(1), BareTime::seconds);
  if (!length || (offset.front() != '+' && offset.front() != '-')) return std::nullopt;
  return offset.front() == '+' ? now + *length : now - *length;
}

}  // namespace

Result<WallTime> parse_timestamp(std::string_view text, WallTime now, Bias bias) {
  const std::string upper = to_upper(trim(text));
  if (const auto time = read_relative(upper, now)) return *time;
  if (const auto time = read_time_of_day(upper, now, bias)) return *time;
  if (const auto time = read_date(upper, now)) return *time;
  return fail("'{}' is not a date or time; write it like 2027-03-01T08:00, 16:00 or now+1hour", printable(text));
}

std::string format_timestamp(WallTime time) {
  const std::tm parts = local_parts(time);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S", &parts)};
}

}  // namespace allot
