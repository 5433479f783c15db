#include "schema/base/units.h"

#include <csignal>

#include <doctest/doctest.h>

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/resources/limit_list.h"

namespace allot {

TEST_CASE("sizes are powers of 1024 and round up") {
  for (const auto& [text, mebibytes] : std::vector<std::pair<const char*, int64_t>>{
           {"512", 512}, {"16gb", 16384}, {"2 GiB", 2048}, {"1.5G", 1536}, {"1K", 1}, {"1T", 1 << 20}, {"0", 0}})
    CHECK(parse_size(text, SizeUnit::mib).value() == mebibytes);
  for (const char* text : {"", "G", "-1", "1,024", "4X", "1e3", "99999999P"}) CHECK(!parse_size(text, SizeUnit::mib));
  CHECK(format_size(16384, SizeUnit::mib) == "16G");
  CHECK(format_size(1500, SizeUnit::mib) == "1500M");
}

TEST_CASE("lengths of time are read in each of Slurm's forms, and with units") {
  for (const auto& [text, seconds] : std::vector<std::pair<const char*, int64_t>>{{"10", 600},
                                                                                  {"1:30", 90},
                                                                                  {"1:00:00", 3600},
                                                                                  {"1-2", 93600},
                                                                                  {"1-0:1", 86460},
                                                                                  {"1h30m", 5400},
                                                                                  {"2 days", 172800}})
    CHECK(parse_duration(text, BareTime::minutes).value().count() == seconds);
  CHECK(parse_duration("10", BareTime::seconds).value().count() == 10);
  for (const char* text : {"", "soon", "1:2:3:4", "-5", "1:-1", "9999999999999"})
    CHECK(!parse_duration(text, BareTime::minutes));
  CHECK(!parse_time_limit("UNLIMITED", BareTime::minutes).value());
  CHECK(format_duration(Seconds{93784}) == "1-02:03:04");
  CHECK(format_brief_duration(Seconds{200}) == "3m20s");
}

TEST_CASE("dates are absolute, relative or the next such time of day") {
  const WallTime now = parse_timestamp("2027-03-01T12:00", {}).value();
  const auto read = [&](const char* text, Bias bias = Bias::future) {
    return format_timestamp(parse_timestamp(text, now, bias).value());
  };
  CHECK(read("now+90minutes") == "2027-03-01T13:30:00");
  CHECK(read("tomorrow") == "2027-03-02T00:00:00");
  CHECK(read("yesterday") == "2027-02-28T00:00:00");
  CHECK(read("0415") == "2027-04-15T00:00:00");
  CHECK(read("041526") == "2026-04-15T00:00:00");
  CHECK(read("09:00") == "2027-03-02T09:00:00");
  CHECK(read("09:00", Bias::past) == "2027-03-01T09:00:00");
  CHECK(read("4pm") == "2027-03-01T16:00:00");
  CHECK(unix_seconds(parse_timestamp("1970-01-02T00:00Z", now).value()) == 86400);
  for (const char* text : {"", "2027", "202703", "2027-02-30", "25:00", "now*2"}) CHECK(!parse_timestamp(text, now));
}

TEST_CASE("signals go by name or number") {
  CHECK(parse_signal("sigusr1").value() == SIGUSR1);
  CHECK(parse_signal("15").value() == SIGTERM);
  CHECK(!parse_signal("0"));
  CHECK(signal_name(SIGKILL) == "KILL");
}

TEST_CASE("host lists expand and compress") {
  using Names = std::vector<std::string>;
  CHECK(expand_host_list("n[08-10,3] login,r[1-2]g[1]").value() ==
        Names{"n08", "n09", "n10", "n3", "login", "r1g1", "r2g1"});
  for (const char* text : {"n[3-1]", "n[1-", "n]", "n[a]", "n[1-2000000]", "n[1-2000][1-2000]"})
    CHECK(!expand_host_list(text));
  for (const char* text : {"n[1-3,7],login", "n[08-11]", "n[9-10],m1", "n[1,01]"})
    CHECK(compress_host_list(expand_host_list(text).value()) == text);
  CHECK(host_name_less("n2", "n10"));
}

TEST_CASE("a list of limits sums a name given twice, and refuses an amount that is not positive") {
  CHECK(format_limit_list(parse_limit_list("Matlab db:0.5, DB : 2").value()) == "db:2.5,matlab");
  CHECK(normalise_limit_list("SLEEP, Awake:2.0").value() == "awake:2.0,sleep");
  for (const char* text : {"db:0", "db:-1", "db:abc", "db:", "db 2", "my-lic!"}) CHECK(!parse_limit_list(text));
  CHECK(drop_token("db:2,matlab,db", "db") == "matlab");
}

}  // namespace allot
