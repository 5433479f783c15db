#include <unistd.h>

#include "startd_agent/spool/claim_record.h"
#include "startd_agent/spool/lease_file.h"
#include "tests/unit/agent/temporary_folder.h"

namespace allot::agent {
namespace {

std::optional<RecordedClaim> claim_in(const std::string& path) {
  return ClaimRecord::open(path).value().read().value();
}

TEST_CASE("a record holds one claim after another") {
  const testing::TemporaryFolder folder;
  ClaimRecord record = ClaimRecord::open(folder / "1.claim").value();
  CHECK(!claim_in(folder / "1.claim"));
  REQUIRE(record.begin({.claim = {.id = ClaimId{1}}, .launch = {.script = std::string(5000, 'x')}}));
  REQUIRE(record.append({RunEnded{.fault = "why"}}));
  CHECK(claim_in(folder / "1.claim").value_or(RecordedClaim{}).ended == RunEnded{.fault = "why"});

  REQUIRE(record.clear());
  CHECK(!claim_in(folder / "1.claim"));
  REQUIRE(record.begin({.claim = {.id = ClaimId{2}}}));
  const RecordedClaim second = claim_in(folder / "1.claim").value_or(RecordedClaim{});
  CHECK(second.order.claim.id == ClaimId{2});
  CHECK(!second.ended);
}

TEST_CASE("a record that is cut anywhere gives whole entries only") {
  const testing::TemporaryFolder folder;
  ClaimRecord record = ClaimRecord::open(folder / "1.claim").value();
  REQUIRE(record.begin({.claim = {.id = ClaimId{1}}}));
  REQUIRE(record.append({RunEnded{.fault = "why"}}));
  const std::string whole = folder.read("1.claim");
  for (size_t length = 0; length <= whole.size(); ++length) {
    folder.write("2.claim", whole.substr(0, length));
    const std::optional<RecordedClaim> claim = claim_in(folder / "2.claim");
    CHECK((!claim || claim->order.claim.id == ClaimId{1}));
    CHECK((!claim || !claim->ended || claim->ended->fault == "why"));
  }
}

TEST_CASE("a record of the first format still opens") {
  using namespace std::string_view_literals;
  const testing::TemporaryFolder folder;
  folder.write("1.claim",
               "allot claim 001\n"
               "\0\0\0\x09\x0a\x07\x0a\x05\x08\x07\x12\x01s"
               "\0\0\0\x0a\x2a\x08\x0a\x06\x08\x07\x12\x02\x10\x03"
               "\0\0\0\0"sv);
  const RecordedClaim claim = claim_in(folder / "1.claim").value_or(RecordedClaim{});
  CHECK(claim.order.claim == Claim{.id = ClaimId{7}, .submitter = "s"});
  CHECK(claim.ended == RunEnded{{ClaimId{7}, {.exit_code = 3}}});
}

TEST_CASE("files of a newer format are refused untouched") {
  const testing::TemporaryFolder folder;
  folder.write("1.claim", "allot claim 002\nmore");
  CHECK(ClaimRecord::open(folder / "1.claim").error().message.find("newer Allot") != std::string::npos);
  CHECK(folder.read("1.claim") == "allot claim 002\nmore");

  const std::string newer(64, '\1');
  folder.write("lease", newer);
  CHECK(!LeaseFile::open(folder / "lease"));
  CHECK(folder.read("lease") == newer);
}

TEST_CASE("a renewal is seen by those that have the lease open") {
  const testing::TemporaryFolder folder;
  const LeaseFile reader = LeaseFile::open(folder / "lease").value();
  CHECK(reader.deadline() == BootTime{});
  LeaseFile::open(folder / "lease").value().set_deadline(BootTime{Seconds{9}});
  CHECK(reader.deadline() == BootTime{Seconds{9}});
}

}  // namespace
}  // namespace allot::agent
