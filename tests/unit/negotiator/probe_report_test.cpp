#include "negotiator/core/licences/probe_report.h"

#include <doctest/doctest.h>

namespace allot::negotiator {
namespace {

constexpr std::string_view kLmstat =
    "License server status: 27000@licences\r\n"
    "Feature usage info:\r\n\r\n"
    "Users of MATLAB:  (Total of 10 licenses issued;  Total of 7 licenses in use)\r\n"
    "    alice desk /dev/tty (v44) (licences/27000 101), start Mon 3/1 9:00\r\n"
    "Users of SIMULINK:  (Total of 1 license issued;  Total of 1 license in use)\r\n"
    "Users of vcs:  (Total of 8 licenses issued;  Total of 3 floating non-reserved licenses in use)\r\n"
    "Users of broken:  (Error: 5 licenses, unsupported by licensed server)\r\n";

int64_t outside(std::string_view token, std::string_view output, int64_t held) {
  return seats_outside(token, output, Amount::whole(held)).value().floor();
}

TEST_CASE("the pool's own seats are taken off an lmstat report, and not off a number") {
  CHECK(outside("matlab", " 3\n", 2) == 3);
  CHECK(outside("matlab", kLmstat, 2) == 5);
  CHECK(outside("simulink", kLmstat, 4) == 0);
  CHECK(outside("vcs", kLmstat, 0) == 3);
}

TEST_CASE("what cannot be read is an error, never zero seats") {
  for (const std::string_view output : {"", "-1", "many", "Error getting status: Cannot connect to license server"}) {
    CHECK(seats_outside("matlab", output, {}).has_error());
  }
  CHECK(seats_outside("broken", kLmstat, {}).has_error());
  CHECK(seats_outside("matlb", kLmstat, {}).error().message.find("MATLAB") != std::string::npos);
}

}  // namespace
}  // namespace allot::negotiator
