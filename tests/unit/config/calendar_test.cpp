#include "config/calendar.h"

#include <doctest/doctest.h>

#include "schema/base/units.h"

namespace allot::config {
namespace {

// 1 March 2027 is a Monday.
WallTime in_march(const std::string& day_and_time) {
  return parse_timestamp("2027-03-" + day_and_time, {}).value();
}

}  // namespace

TEST_CASE("a weekly window opens and closes") {
  const NamedLimit daytime = {.during = parse_weekly_window("Mon-Fri,08:00-18:00").value()};
  CHECK(!in_force(daytime, in_march("01T07:59")));
  CHECK(in_force(daytime, in_march("01T08:00")));
  CHECK(!in_force(daytime, in_march("01T18:00")));
  CHECK(!in_force(daytime, in_march("06T12:00")));
  CHECK(next_boundary(daytime, in_march("01T08:00")) == in_march("01T18:00"));
}

TEST_CASE("a window that passes midnight belongs to the day on which it opens") {
  const NamedLimit night = {.during = parse_weekly_window("Fri,22:00-06:00").value()};
  CHECK(in_force(night, in_march("06T05:00")));
  CHECK(!in_force(night, in_march("05T05:00")));
}

TEST_CASE("From and Until bound a limit") {
  const NamedLimit deadline = {.from = in_march("01"), .until = in_march("08")};
  CHECK(in_force(deadline, in_march("01")));
  CHECK(!in_force(deadline, in_march("08")));
  CHECK(next_boundary(deadline, in_march("02")) == in_march("08"));
  CHECK(!next_boundary(deadline, in_march("08")));
}

TEST_CASE("a period starts at midnight, on a Sunday or on the first of a month") {
  const auto around = [](ResetPeriod length, const std::string& time) {
    const Period period = period_around(length, parse_timestamp(time, {}).value()).value_or(Period{});
    return format_timestamp(period.start) + " " + format_timestamp(period.end);
  };
  CHECK_EQ(around(ResetPeriod::daily, "2027-02-28T23:59"), "2027-02-28T00:00:00 2027-03-01T00:00:00");
  CHECK_EQ(around(ResetPeriod::weekly, "2027-03-02T12:00"), "2027-02-28T00:00:00 2027-03-07T00:00:00");
  CHECK_EQ(around(ResetPeriod::monthly, "2027-01-31T12:00"), "2027-01-01T00:00:00 2027-02-01T00:00:00");
  CHECK_EQ(around(ResetPeriod::quarterly, "2027-12-31T12:00"), "2027-10-01T00:00:00 2028-01-01T00:00:00");
  CHECK_EQ(around(ResetPeriod::yearly, "2027-01-01T00:00"), "2027-01-01T00:00:00 2028-01-01T00:00:00");
  CHECK(!period_around(ResetPeriod::none, in_march("01")));
}

TEST_CASE("a window that makes no sense is refused") {
  for (const char* text : {"", "Mon-Someday", "08:00", "08:00-25:00", "08:00-09:00,10:00-11:00"})
    CHECK(!parse_weekly_window(text));
}

}  // namespace allot::config
