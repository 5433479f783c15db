#include "negotiator/web/sign_in.h"

#include <doctest/doctest.h>

#include "tests/unit/containing.h"
#include "tests/unit/web/fake_site.h"

namespace allot::web {
namespace {

const Caller kAlice{.user = "alice", .uid = 1001};

// Empty if the link is refused.
std::string session_for(const FakeSite& pool, const std::string& link) {
  return Json::parse(pool.send("POST", "/api/v1/session", "", Json::object({{"link", link}}).dump()).body)
      .value("secret", "");
}

}  // namespace

TEST_CASE("a link works once, for a short time, and for nothing but a session") {
  FakeSite pool;
  const std::string link = pool.issue(kAlice, MakeWebLink{});
  const std::string late = pool.issue(kAlice, MakeWebLink{});
  CHECK(pool.get("/api/v1/session", link).status == 401);
  const std::string session = session_for(pool, link);
  CHECK(pool.json("/api/v1/session", session)["user"] == "alice");
  CHECK(session_for(pool, link).empty());
  CHECK(session_for(pool, session).empty());
  pool.now += kLinkTime;
  CHECK(session_for(pool, late).empty());
  CHECK(pool.get("/api/v1/session", session).status == 200);
  pool.now += pool.site->session_time;
  CHECK(pool.get("/api/v1/session", session).status == 401);
}

TEST_CASE("a token outlasts a restart as a digest, until it expires, and never goes in an address") {
  FakeSite pool;
  const std::string token = pool.issue(kAlice, MakeWebToken{"ci", Seconds{60}});
  for (const auto& [key, value] : pool.stored) CHECK((key + value).find(token) == std::string::npos);
  pool.site = pool.start();
  CHECK(pool.get("/api/v1/jobs", token).status == 200);
  for (const FakeSite::Asked& asked : pool.asked) CHECK(asked.caller == kAlice);
  CHECK(pool.get("/api/v1/jobs?token=" + token, "").status == 401);
  CHECK(pool.issue(kAlice, MakeWebToken{"ci"}) == Containing{"you have a token named ci"});
  pool.now += Seconds{60};
  CHECK(pool.get("/api/v1/jobs", token).status == 401);
}

TEST_CASE("a full disk issues and revokes nothing, and says so") {
  FakeSite pool;
  const std::string token = pool.issue(kAlice, MakeWebToken{"ci"});
  pool.disk_is_full = true;
  CHECK(pool.issue(kAlice, MakeWebToken{"other"}) == Containing{"the disk is full"});
  CHECK(pool.send("POST", "/api/v1/session/end", token).status == 503);
  CHECK(pool.json("/api/v1/credentials", token).size() == 1);
}

TEST_CASE("a user's sessions are bounded, and cost no other user theirs") {
  FakeSite pool;
  const std::string bobs = session_for(pool, pool.issue({.user = "bob"}, MakeWebLink{}));
  for (size_t i = 0; i < 2 * kMostCredentialsOfAKind; ++i) {
    pool.now += Seconds{1};
    CHECK(pool.get("/api/v1/session", session_for(pool, pool.issue(kAlice, MakeWebLink{}))).status == 200);
  }
  CHECK(pool.stored.size() == kMostCredentialsOfAKind + 1);
  CHECK(pool.get("/api/v1/session", bobs).status == 200);
  CHECK(pool.get("/api/v1/credentials?user=alice", bobs).status == 403);
}

TEST_CASE("a compute node cannot get a credential, and an admin's rights follow the policy") {
  FakeSite pool;
  CHECK(pool.issue({.user = "alice", .relayed = true}, MakeWebLink{}) == Containing{"not on a compute node"});
  CHECK(pool.issue({.user = "alice", .relayed = true}, MakeWebToken{"x"}) == Containing{"not on a compute node"});
  pool.policy.settings.accounting.admins = {"alice"};
  const std::string token = pool.issue(kAlice, MakeWebToken{"ci"});
  CHECK(pool.json("/api/v1/session", token)["level"] == "admin");
  pool.policy.settings.accounting.admins.clear();
  CHECK(pool.json("/api/v1/session", token)["level"] == "user");
}

}  // namespace allot::web
