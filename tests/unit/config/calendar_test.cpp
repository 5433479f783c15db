#include "config/calendar.h"

#include <doctest/doctest.h>

#include "schema/units.h"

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

TEST_CASE("a window that makes no sense is refused") {
  for (const char* text : {"", "Mon-Someday", "08:00", "08:00-25:00", "08:00-09:00,10:00-11:00"})
    CHECK(!parse_weekly_window(text));
}

}  // namespace allot::config
