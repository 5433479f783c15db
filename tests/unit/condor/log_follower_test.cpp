#include "tools/condor/log_follower.h"

#include <doctest/doctest.h>

namespace allot::tools::condor {
namespace {

constexpr std::string_view kEventLog =
    "000 (012.000.000) 2027-03-01 08:00:00 Job submitted from host: <h>\n...\n"
    "000 (012.001.000) 2027-03-01 08:00:00 Job submitted from host: <h>\n...\n"
    "012 (012.001.000) 2027-03-01 08:00:01 Job was held.\n\t005 (012.001.000) a reason that looks like an event\n...\n"
    "005 (012.000.000) 2027-03-01 08:00:02 Job terminated.\n\t(1) Normal termination (return value 0)\n...\n";

TEST_CASE("an event counts once it is whole, however the log is cut") {
  LogFollower follower(std::nullopt);
  std::string changes;
  for (const char& byte : kEventLog) changes += follower.feed({&byte, 1});
  CHECK(changes == "12.0 submitted\n12.1 submitted\n12.1 held\n12.0 completed\n");
  follower.feed("009 (012.001.000) 2027-03-01 08:00:03 Job was aborted.\n");
  CHECK_FALSE(follower.all_ended());
  follower.feed("...\n");
  CHECK(follower.all_ended());
}

TEST_CASE("a follower of one job passes over the others") {
  LogFollower follower(JobName{12, 0});
  follower.feed(kEventLog);
  CHECK(follower.all_ended());
}

}  // namespace
}  // namespace allot::tools::condor
