#include "schema/daemon/peer_listener.h"

#include "schema/base/clock.h"
#include "schema/daemon/greeting.h"
#include "schema/daemon/log.h"
#include "schema/net/certificates.h"
#include "tests/unit/platform/fixtures.h"

namespace allot {
namespace {

struct TestMember {
  net::Tls tls;
  std::string serial;
};

TestMember member_of(const std::string& authority, Role role, std::optional<WallTime> expires = std::nullopt) {
  const std::string key = net::make_private_key().value();
  const auto certified = net::certify(authority, net::public_key_of(key).value(), role, "n1", expires).value();
  return {net::Tls::for_member(key + certified.certificates).value(), certified.serial};
}

struct ListenerFixture {
  void open_as(Role role) {
    ::signal(SIGPIPE, SIG_IGN);
    log::set_level("error");
    posix::Descriptor socket = net::listen_tcp({"127.0.0.1", 0}).value();
    address = net::local_address(socket.get());
    listener.emplace(loop, member_of(authority, role).tls, role, std::move(socket),
                     [this](const net::LinkPtr& link, LinkPurpose) {
                       entered.push_back(link->peer());
                       link->start({.on_frame = [link](std::string_view frame) { link->send(frame); }});
                     });
  }

  Result<net::LinkPtr> knock(const net::Tls& tls, Role wanted, LinkPurpose purpose = LinkPurpose::session) {
    std::optional<Result<net::LinkPtr>> outcome;
    dial(loop, tls, address, wanted, purpose, [&](Result<net::LinkPtr> link) { outcome = std::move(link); });
    run_until(loop, [&] { return outcome.has_value(); });
    return *outcome;
  }

  net::Tls stranger() const { return net::Tls::for_joining(net::authority_digest(authority).value()).value(); }

  net::EventLoop loop;
  std::string authority = net::make_authority().value();
  Address address;
  std::optional<PeerListener> listener;
  std::vector<net::Peer> entered;
};

}  // namespace

TEST_CASE_FIXTURE(ListenerFixture, "a member is let in under its certificate's name, and large frames pass both ways") {
  open_as(Role::negotiator);
  const net::LinkPtr link = knock(member_of(authority, Role::agent).tls, Role::negotiator).value();
  REQUIRE(entered.size() == 1);
  CHECK(entered[0].role == Role::agent);
  CHECK(entered[0].name == "n1");
  CHECK(link->remote_host() == "127.0.0.1");

  std::vector<std::string> sent;
  std::vector<std::string> echoed;
  link->start({.on_frame = [&](std::string_view frame) { echoed.emplace_back(frame); }});
  for (const size_t size : {0, 1, 16'384, 9'000'000, 5}) link->send(sent.emplace_back(size, 'x'));
  run_until(loop, [&] { return echoed.size() == sent.size(); });
  CHECK((echoed == sent));
}

TEST_CASE_FIXTURE(ListenerFixture, "a peer with no certificate may only ask the negotiator to join") {
  open_as(Role::negotiator);
  CHECK(fails_with(knock(stranger(), Role::negotiator), "a certificate of this pool is needed"));
  CHECK_FALSE(knock(stranger(), Role::negotiator, LinkPurpose::revocations));
  CHECK(entered.empty());
  CHECK(knock(stranger(), Role::negotiator, LinkPurpose::join));
}

TEST_CASE_FIXTURE(ListenerFixture, "a submit daemon lets in only the pool's daemons, and only for a session") {
  open_as(Role::submit);
  CHECK(fails_with(knock(member_of(authority, Role::login).tls, Role::submit, LinkPurpose::revocations),
                   "no such business"));
  CHECK_FALSE(knock(member_of(authority, Role::agent).tls, Role::submit, LinkPurpose::stream));
  CHECK_FALSE(knock(stranger(), Role::submit));
  CHECK_FALSE(knock(stranger(), Role::submit, LinkPurpose::join));
  CHECK(entered.empty());
  for (const Role role : {Role::agent, Role::login, Role::submit, Role::negotiator})
    CHECK(knock(member_of(authority, role).tls, Role::submit));
}

TEST_CASE_FIXTURE(ListenerFixture, "a member cannot pose as the negotiator, nor can another pool's") {
  open_as(Role::submit);
  CHECK(fails_with(knock(stranger(), Role::negotiator, LinkPurpose::join), "not the negotiator"));
  const std::string other = net::make_authority().value();
  CHECK(fails_with(knock(member_of(other, Role::agent).tls, Role::submit), "not a valid one of this pool"));
  const auto misled = net::Tls::for_joining(net::authority_digest(other).value()).value();
  CHECK(fails_with(knock(misled, Role::submit), "not a valid one of this pool"));
  CHECK(entered.empty());
}

TEST_CASE_FIXTURE(ListenerFixture, "a certificate that has expired, or that a member signed, is refused") {
  open_as(Role::negotiator);
  CHECK_FALSE(knock(member_of(authority, Role::agent, read_clocks().wall - Seconds{5}).tls, Role::negotiator));
  // Signed with another key, in the authority's name.
  const std::string forged = net::make_private_key().value() + authority.substr(authority.find("-----BEGIN CERT"));
  CHECK_FALSE(knock(member_of(forged, Role::submit).tls, Role::negotiator));
  CHECK(entered.empty());
}

TEST_CASE_FIXTURE(ListenerFixture, "revoking a certificate cuts its link and keeps it out") {
  open_as(Role::negotiator);
  const TestMember agent = member_of(authority, Role::agent);
  const net::LinkPtr link = knock(agent.tls, Role::negotiator).value();
  link->start({});
  listener->set_revoked({agent.serial});
  run_until(loop, [&] { return !link->is_open(); });
  CHECK(fails_with(knock(agent.tls, Role::negotiator), "has been revoked"));
  CHECK(knock(member_of(authority, Role::agent).tls, Role::negotiator));
}

TEST_CASE_FIXTURE(ListenerFixture, "a crowd that dials at once is all let in, past those that stay silent or give up") {
  open_as(Role::negotiator);
  std::vector<posix::Descriptor> silent;
  for (int i = 0; i < 40; ++i) {
    net::connect_tcp(loop, address, kOpeningPatience, [&, gives_up = i % 2 == 0](Result<posix::Descriptor> socket) {
      REQUIRE(posix::write_all(socket.value().get(), "\x16"));
      silent.push_back(gives_up ? posix::Descriptor() : *std::move(socket));
    });
  }
  run_until(loop, [&] { return silent.size() == 40; });
  const net::Tls tls = member_of(authority, Role::agent).tls;
  std::vector<Result<net::LinkPtr>> links;
  for (int i = 0; i < 40; ++i) {
    dial(loop, tls, address, Role::negotiator, LinkPurpose::session,
         [&](Result<net::LinkPtr> link) { links.push_back(std::move(link)); });
  }
  run_until(loop, [&] { return links.size() == 40; });
  for (const Result<net::LinkPtr>& link : links) CHECK(link);
  CHECK(entered.size() == 40);
}

TEST_CASE("a line of work finishes what it has begun before it begins more") {
  net::EventLoop loop;
  net::WorkLine line(loop, 1);
  std::string worked;
  std::string done;
  for (const char name : std::string("abXcY")) {
    line.add(
        name < 'a' ? net::WorkLine::Step::later : net::WorkLine::Step::first, [&, name] { worked += name; },
        [&, name] { done += name; });
  }
  run_until(loop, [&] { return done.size() == 5; });
  CHECK(worked == "aXYbc");
  CHECK(done == worked);
}

TEST_CASE("two releases talk if their ranges of protocols overlap") {
  CHECK(check_protocol({.protocol = kProtocol + 1, .oldest_protocol = kProtocol}));
  CHECK(fails_with(check_protocol({.protocol = 9, .oldest_protocol = kProtocol + 1, .release = "9.0"}), "release 9.0"));
  CHECK_FALSE(check_protocol({}));
}

}  // namespace allot
