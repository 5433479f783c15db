// The present time, and conversions of moments and durations.
#include <array>
#include <cmath>

#include "schema/classad/ad.h"
#include "schema/classad/functions.h"
#include "schema/classad/time_text.h"

namespace allot::classad {
namespace {

// The first argument, as a moment or in Unix seconds. With no argument it is now.
Value moment_of(const Invocation& call) {
  if (call.size() == 0) return call.now ? Value(in_local_zone(*call.now)) : Value();
  if (call[0].as_absolute_time()) return call[0];
  if (const std::optional<int64_t> seconds = call[0].as_integer()) return in_local_zone(*seconds);
  return Value::error();
}

Value to_absolute_time(const Invocation& call) {
  Value moment = moment_of(call);
  if (call.size() > 0 && call[0].as_string()) {
    if (const std::optional<AbsoluteTime> parsed = parse_absolute_time(call.text(0))) moment = *parsed;
  }
  if (call.size() < 2 || !moment.as_absolute_time()) return moment;
  const std::optional<int64_t> offset = number_of(call[1]).as_integer();
  if (!offset || *offset < -86400 || *offset > 86400) return Value::error();
  return AbsoluteTime{moment.as_absolute_time()->seconds, *offset};
}

Value to_relative_time(const Invocation& call) {
  if (call[0].as_string()) {
    const std::optional<RelativeTime> parsed = parse_relative_time(call.text(0));
    return parsed ? Value(*parsed) : Value::error();
  }
  const std::optional<double> seconds = number_of(call[0]).as_real();
  return seconds ? Value(RelativeTime{*seconds}) : Value::error();
}

Value interval_text(const Invocation& call) {
  const std::optional<int64_t> seconds = number_of(call[0]).as_integer();
  return seconds ? Value(relative_time_text({static_cast<double>(*seconds)})) : Value::error();
}

Value formatted_time(const Invocation& call) {
  Value moment = moment_of(call);
  if (!moment.as_absolute_time()) return moment;
  if (call.size() > 1 && !call[1].as_string()) return Value::error();
  const AbsoluteTime time = *moment.as_absolute_time();
  std::tm fields = calendar_of(time);
  // Only localtime_r() knows the name of the zone.
  const std::time_t seconds = time.seconds;
  if (std::tm local{}; localtime_r(&seconds, &local) && local.tm_gmtoff == time.offset_seconds) fields = local;
  fields.tm_gmtoff = time.offset_seconds;
  std::array<char, 1024> text{};
  return std::string(text.data(),
                     std::strftime(text.data(), text.size(), std::string(call.text(1, "%c")).c_str(), &fields));
}

Value split_time(const Invocation& call) {
  auto parts = std::make_shared<Ad>();
  if (const RelativeTime* span = call[0].as_relative_time()) {
    const int64_t whole = Value(span->seconds).as_integer().value_or(0);
    parts->set("Type", "RelativeTime");
    parts->set("Days", whole / 86400);
    parts->set("Hours", whole / 3600 % 24);
    parts->set("Minutes", whole / 60 % 60);
    parts->set("Seconds", std::fmod(span->seconds, 60));
    return std::shared_ptr<const Ad>(parts);
  }
  const Value moment = moment_of(call);
  if (!moment.as_absolute_time()) return Value::error();
  const std::tm fields = calendar_of(*moment.as_absolute_time());
  parts->set("Type", "AbsoluteTime");
  parts->set("Year", fields.tm_year + 1900);
  parts->set("Month", fields.tm_mon + 1);
  parts->set("Day", fields.tm_mday);
  parts->set("Hours", fields.tm_hour);
  parts->set("Minutes", fields.tm_min);
  parts->set("Seconds", fields.tm_sec);
  parts->set("Offset", moment.as_absolute_time()->offset_seconds);
  return std::shared_ptr<const Ad>(parts);
}

template <int std::tm::*field, int base = 0>
Value calendar_field(const Invocation& call) {
  const Value moment = moment_of(call);
  return moment.as_absolute_time() ? Value(calendar_of(*moment.as_absolute_time()).*field + base) : Value::error();
}

Value time_of_day(const Invocation& call) {
  if (!call.now) return {};
  const std::tm fields = calendar_of(in_local_zone(*call.now));
  return RelativeTime{fields.tm_hour * 3600.0 + fields.tm_min * 60 + fields.tm_sec};
}

Value zone_offset(const Invocation& call) {
  return call.now ? Value(RelativeTime{static_cast<double>(in_local_zone(*call.now).offset_seconds)}) : Value();
}

constexpr Function kTimeFunctions[] = {
    {"time", 0, 0, Needs::anything, [](const Invocation& call) { return call.now ? Value(*call.now) : Value(); }},
    {"currentTime", 0, 0, Needs::anything, moment_of},
    {"dayTime", 0, 0, Needs::anything, time_of_day},
    {"timeZoneOffset", 0, 0, Needs::anything, zone_offset},
    {"absTime", 0, 2, Needs::defined, to_absolute_time},
    {"relTime", 1, 1, Needs::defined, to_relative_time},
    {"interval", 1, 1, Needs::anything, interval_text},
    {"formatTime", 0, 2, Needs::anything, formatted_time},
    {"splitTime", 1, 1, Needs::defined, split_time},
    {"getYear", 1, 1, Needs::defined, calendar_field<&std::tm::tm_year, 1900>},
    {"getMonth", 1, 1, Needs::defined, calendar_field<&std::tm::tm_mon, 1>},
    {"getDayOfYear", 1, 1, Needs::defined, calendar_field<&std::tm::tm_yday>},
    {"getDayOfMonth", 1, 1, Needs::defined, calendar_field<&std::tm::tm_mday>},
    {"getDayOfWeek", 1, 1, Needs::defined, calendar_field<&std::tm::tm_wday>},
    {"getHours", 1, 1, Needs::defined, calendar_field<&std::tm::tm_hour>},
    {"getMinutes", 1, 1, Needs::defined, calendar_field<&std::tm::tm_min>},
    {"getSeconds", 1, 1, Needs::defined, calendar_field<&std::tm::tm_sec>},
};

}  // namespace

std::span<const Function> time_functions() {
  return kTimeFunctions;
}

}  // namespace allot::classad
