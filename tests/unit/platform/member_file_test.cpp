#include "negotiator/membership/member_file.h"

#include "schema/daemon/identity.h"
#include "schema/net/certificates.h"
#include "tests/unit/platform/fixtures.h"

namespace allot {
namespace {

constexpr WallTime kNoon{Seconds{1'800'000'000}};

struct MemberFileFixture {
  MemberFileFixture() {
    REQUIRE(posix::make_folders(folder.state("negotiator")));
    REQUIRE(open_identity(folder, Role::negotiator, "head"));
  }

  // Opened afresh each time, so that every test also shows that a change was stored.
  negotiator::MemberFile members() const { return negotiator::MemberFile::open(folder).value(); }
  std::string invite(const Invitation& invitation) const {
    return members().invite(invitation, kNoon + Seconds{60}, kNoon).value().secret;
  }
  static JoinRequest request(const std::string& secret, const std::string& name, Role role = Role::agent) {
    return {secret, role, name, net::public_key_of(net::make_private_key().value()).value()};
  }
  Result<std::string> admit(const JoinRequest& asked, WallTime now = kNoon) const {
    return members().admit(asked, "10.0.0.2", now);
  }

  TemporaryFolder temporary;
  PoolFolder folder{temporary.path};
};

}  // namespace

TEST_CASE_FIXTURE(MemberFileFixture, "a token admits its own role and name, until it expires") {
  const std::string secret = invite({.role = Role::agent, .name = "n1"});
  CHECK(fails_with(admit(request(secret, "n1", Role::submit)), "only the role of agent"));
  CHECK(fails_with(admit(request(secret, "n2")), "only the name n1"));
  CHECK(fails_with(admit(request(secret, "n1"), kNoon + Seconds{60}), "expired"));
  CHECK_FALSE(admit(request(net::random_secret(), "n1")));
  const net::Peer holder = net::holder_of(admit(request(secret, "n1")).value()).value();
  CHECK(holder.role == Role::agent);
  CHECK(holder.name == "n1");
  CHECK(posix::read_file(folder.state("negotiator") + "/members").value().find(secret) == std::string::npos);
  CHECK_FALSE(members().invite({.role = Role::negotiator}, kNoon + Seconds{60}, kNoon));
}

TEST_CASE_FIXTURE(MemberFileFixture, "a join whose reply was lost can be repeated, and spends no second use") {
  const std::string secret = invite({.role = Role::agent, .uses = 1});
  const JoinRequest first = request(secret, "n1");
  CHECK(admit(first));
  CHECK(admit(first));
  CHECK(fails_with(admit(request(secret, "n2")), "used up"));
}

TEST_CASE_FIXTURE(MemberFileFixture, "a name has one holder until it is revoked") {
  const std::string secret = invite({.role = Role::agent});
  const std::string serial = net::holder_of(admit(request(secret, "n1")).value()).value().serial;
  CHECK(fails_with(admit(request(secret, "N1")), "has joined already"));
  CHECK(fails_with(admit(request(secret, "../n1")), "cannot name a machine"));
  REQUIRE(posix::make_folders(folder.state("agent-local")));
  CHECK(fails_with(admit(request(secret, "local")), "runs beside the negotiator"));

  CHECK(fails_with(members().revoke({{"n1", "n2"}}, kNoon), "no machine named 'n2'"));
  CHECK(members().revocations().serials.empty());
  CHECK(members().revoke({{"n1"}}, kNoon).value().size() == 1);
  CHECK(members().revocations().serials == std::vector{serial});
  CHECK(admit(request(secret, "n1")));
  CHECK(members().revoke({.tokens = true}, kNoon));
  CHECK(fails_with(admit(request(secret, "n3")), "withdrawn"));
}

TEST_CASE_FIXTURE(MemberFileFixture, "a damaged or newer list of members is refused") {
  const std::string path = folder.state("negotiator") + "/members";
  REQUIRE(posix::write_file_atomically(path, wire::encode(MembersFile{.format = kMembershipFormat + 1})));
  CHECK(fails_with(negotiator::MemberFile::open(folder), "newer Allot"));
  REQUIRE(posix::write_file_atomically(path, ""));
  CHECK(fails_with(negotiator::MemberFile::open(folder), "damaged"));
}

TEST_CASE("addresses and join tokens read back as they are written") {
  for (const char* text : {"10.0.0.1:99", "head.example:7618", "[fd00::1]:65535"}) {
    CHECK(parse_address(text).value().text() == text);
  }
  CHECK(parse_address("fd00::1").value().text() == "[fd00::1]:7618");
  CHECK(parse_address("127.0.0.2").value().is_loopback());
  CHECK_FALSE(parse_address("127.example").value().is_loopback());
  for (const char* text : {"", ":80", "a:0", "a:65536", "a:b", "a b", "a:"}) CHECK_FALSE(parse_address(text));

  const std::string token = JoinToken{Role::submit, net::random_secret(), net::random_secret(), {"my-head", 9}}.text();
  CHECK(parse_join_token(token + "\r\n").value().text() == token);
  CHECK_FALSE(parse_join_token(token.substr(0, 20) + token.substr(21)));
}

}  // namespace allot
