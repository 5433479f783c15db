#include "startd_agent/core/agent_core.h"

#include <doctest/doctest.h>

#include "config/settings.h"
#include "schema/base/text.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

constexpr ClaimId kFirst{1};
constexpr ClaimId kSecond{2};

template <class Variant>
std::string message_name(const Variant& variant) {
  return std::visit(
      []<class Body>(const Body& body) -> std::string {
        if constexpr (std::is_same_v<Body, FromAgent>) return "send " + message_name(body.body);
        if constexpr (std::is_same_v<Body, KeepLease>) return "KeepLease";
        if constexpr (std::is_same_v<Body, Exit>) return "Exit";
        if constexpr (requires { Body::kMessageName; }) return std::string(Body::kMessageName);
        return "";
      },
      variant);
}

struct Agent {
  explicit Agent(AgentOptions options = {.name = "n1"}, Recovered recovered = {})
      : core(std::move(options), std::move(recovered), now) {}

  // What it has done since this was last called.
  std::string transcript() {
    effects = core.take_effects();
    std::vector<std::string> names;
    names.reserve(effects.size());
    for (const Effect& effect : effects) names.push_back(message_name(effect));
    return join(names, ", ");
  }
  template <class Message>
  const Message& sent(size_t index = 0) const {
    return std::get<Message>(std::get<FromAgent>(effects.at(index)).body);
  }
  template <class Message>
  std::string hear(Message message) {
    core.on_message({std::move(message)}, now);
    return transcript();
  }
  std::string pass(Millis time) {
    now = {now.wall + time, now.boot + time};
    core.on_time(now);
    return transcript();
  }
  std::string end(ClaimId claim) {
    core.on_ended({claim, {.exit_code = 7}}, now);
    return transcript();
  }
  void join_pool() {
    core.on_connected(now);
    hear(Lease{now.boot, 60s, 10s, 5});
  }

  Now now{WallTime{1000s}, BootTime{100s}};
  AgentCore core;
  std::vector<Effect> effects;
};

StartClaim start_of(ClaimId claim) {
  return {.claim = {.id = claim, .charged = {{"license/db", Amount::whole(1)}}, .limits = "db"}};
}

TEST_CASE("a session opens with a snapshot, and each Settings is answered with the machine") {
  Agent agent;
  agent.core.on_connected(agent.now);
  CHECK(agent.transcript() == "send AgentSnapshot, send RenewLease");
  CHECK(agent.hear(config::default_settings()) == "Settings, send Machine");
  CHECK(agent.sent<Machine>(1).name == "n1");
}

TEST_CASE("results that would make a snapshot too long follow it") {
  const Outcome long_result{.steps = {{.name = std::string(3 << 20, 'x')}}};
  Agent agent({.name = "n1"}, {.claims = {{{.id = kFirst}, long_result}, {{.id = kSecond}, long_result}}});
  agent.core.on_connected(agent.now);
  CHECK(agent.transcript() == "send AgentSnapshot, send ClaimEnded, send RenewLease");
  const std::vector<HeldClaim>& listed = agent.sent<AgentSnapshot>().claims;
  CHECK((listed.at(0).outcome && !listed.at(1).outcome));
  CHECK((agent.sent<ClaimEnded>(1) == ClaimEnded{kSecond, long_result}));
}

TEST_CASE("it renews at every beat, and says which lease it holds") {
  Agent agent;
  agent.join_pool();
  CHECK(agent.core.next_deadline() == BootTime{110s});
  CHECK(agent.pass(10s) == "send RenewLease");
  CHECK(agent.sent<RenewLease>() == RenewLease{BootTime{110s}, 5});
}

TEST_CASE("the lease counts from the request, so a start that was read late never runs") {
  Agent agent;
  agent.core.on_connected(agent.now);
  const BootTime asked = agent.now.boot;
  agent.pass(61s);
  CHECK(agent.hear(Lease{asked, 60s, 10s}) == "KeepLease");
  CHECK(std::get<KeepLease>(agent.effects[0]).deadline == asked + 60s);
  CHECK(agent.hear(start_of(kFirst)) == "send ClaimEnded");
  CHECK(agent.sent<ClaimEnded>().outcome.cause == EndCause::never_started);
}

TEST_CASE("a claim starts once, and its result is kept until it is settled") {
  Agent agent;
  agent.join_pool();
  CHECK(agent.hear(start_of(kFirst)) == "StartClaim");
  CHECK(agent.hear(start_of(kFirst)).empty());
  CHECK(agent.hear(ClaimSettled{kFirst}).empty());
  agent.core.on_disconnected(agent.now);
  CHECK(agent.end(kFirst).empty());

  agent.core.on_connected(agent.now);
  agent.transcript();
  CHECK(agent.sent<AgentSnapshot>().claims.at(0).outcome == Outcome{.exit_code = 7});
  CHECK(agent.hear(StopClaim{kFirst}).empty());
  CHECK(agent.hear(ClaimSettled{kFirst}) == "ClaimSettled");
  CHECK(agent.core.claims().empty());
}

TEST_CASE("a token that is given back is no longer advertised") {
  Agent agent;
  agent.join_pool();
  agent.hear(start_of(kFirst));
  CHECK(agent.hear(AmendClaim{.claim = kFirst, .released_tokens = {"license/db"}}) == "AmendClaim");
  CHECK(agent.core.claims().at(kFirst).claim.charged.empty());
}

TEST_CASE("an amendment is passed on at each beat until its shepherd has recorded it") {
  Agent agent;
  agent.join_pool();
  agent.hear(start_of(kFirst));
  CHECK(agent.hear(AmendClaim{.claim = kFirst, .revision = 3}) == "AmendClaim");
  CHECK(agent.hear(AmendClaim{.claim = kFirst, .revision = 2}).empty());
  agent.core.on_connected(agent.now);
  CHECK(agent.transcript() == "send AgentSnapshot, send RenewLease, AmendClaim");
  CHECK(agent.sent<AgentSnapshot>().claims.at(0).recorded == 0);
  agent.core.on_recorded({kFirst, 3}, agent.now);
  CHECK(agent.transcript() == "send ClaimRecorded");
  agent.core.on_connected(agent.now);
  CHECK(agent.transcript() == "send AgentSnapshot, send RenewLease");
}

TEST_CASE("a fault while the negotiator is away drains the machine once it is back") {
  Agent agent;
  agent.core.on_fault("the epilog failed", agent.now);
  agent.core.on_connected(agent.now);
  CHECK(agent.transcript() == "send AgentSnapshot, send RenewLease, send DrainSelf");
  CHECK(agent.sent<DrainSelf>(2) == DrainSelf{"the epilog failed", true});
}

TEST_CASE("shutting down evicts, and signs off only with nothing unsettled") {
  Agent agent({.name = "n1"}, {.claims = {{start_of(kFirst).claim}}});
  agent.join_pool();
  agent.core.on_shutdown(agent.now);
  CHECK(agent.transcript() == "send DrainSelf, StopClaim");
  CHECK(agent.hear(start_of(kSecond)) == "send ClaimEnded");
  agent.hear(ClaimSettled{kSecond});
  CHECK(agent.end(kFirst) == "send ClaimEnded");
  SUBCASE("settled") {
    CHECK(agent.hear(ClaimSettled{kFirst}) == "ClaimSettled, send SignOff, Exit");
  }
  SUBCASE("not settled") {
    CHECK(agent.pass(5s) == "Exit");
  }
}

TEST_CASE("a pilot leaves when it has been idle, counting from its last job") {
  Agent agent({.name = "p1", .pilot = true, .idle_exit = 5s});
  agent.join_pool();
  agent.hear(start_of(kFirst));
  CHECK(agent.pass(6s).empty());
  agent.end(kFirst);
  agent.hear(ClaimSettled{kFirst});
  CHECK(agent.pass(3s).empty());
  CHECK(agent.pass(2s) == "send RenewLease, send DrainSelf, send SignOff, Exit");
  CHECK(agent.sent<SignOff>(2).forget);
}

TEST_CASE("a fault that came while it was cut off is told before a shortage would be") {
  Agent agent;
  agent.core.on_fault("the prolog failed", agent.now);
  agent.core.on_shortage("the disk is full", agent.now);
  agent.core.on_connected(agent.now);
  CHECK(agent.transcript() == "send AgentSnapshot, send RenewLease, send DrainSelf");
  CHECK(agent.sent<DrainSelf>(2) == DrainSelf{"the prolog failed", true, false});
}

TEST_CASE("a pilot says when its time ends, and evicts its jobs then") {
  Agent agent({.name = "p1", .pilot = true, .retires = WallTime{1008s}});
  agent.join_pool();
  agent.hear(config::default_settings());
  CHECK(agent.sent<Machine>(1).retires == WallTime{1008s});
  agent.hear(start_of(kFirst));
  CHECK(agent.pass(8s) == "send DrainSelf, StopClaim");
}

}  // namespace
}  // namespace allot::agent
