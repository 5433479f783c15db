// Tokens that are taken and given back in mid-job, and denied checkouts.
#include <algorithm>

#include "schema/jobs/job_attributes.h"
#include "schema/jobs/token_holders.h"
#include "schema/resources/claim_change.h"
#include "schema/resources/limit_list.h"
#include "tests/unit/containing.h"
#include "tests/unit/submit/queue_rig.h"

namespace allot::submit {
namespace {

// Job 1.0, running.
struct TokenRig : QueueRig {
  explicit TokenRig(const std::string& limits, std::string_view configuration = "", AdText ad = {})
      : QueueRig(configuration) {
    ad.emplace("ConcurrencyLimits", '"' + limits + '"');
    submit(std::move(ad));
    job = start(1);
  }

  CallId ask(const std::string& tokens, const std::string& holder = "", const std::vector<std::string>& within = {}) {
    return begin(kAlice,
                 make_call(TakeTokens{{1, 0}, ++last_key, parse_limit_list(tokens).value(), holder, within, true}));
  }
  void take(const std::string& tokens, const std::string& holder = "") {
    const CallId call = ask(tokens, holder);
    const uint64_t id = sent<WantTokens>().back().id;
    tell({WantAnswered{job.claim, id}});
    REQUIRE(!answers.contains(call));
    tell({WantAnswered{job.claim, id, true}});
    REQUIRE(!answers.at(call).front().refusal);
  }
  // The refusal, or else what the job then holds.
  std::string release(ActOnJobs request) {
    request.filter = job_named("1.0");
    request.action = JobAction::release_token;
    const Answer answer = call(kAlice, make_call(request));
    return answer.refusal ? answer.refusal->message : held();
  }
  std::string held() const { return format_limit_list(core->find_attempt(job.claim).value().claim.charged); }
  void exit_with(int32_t code) { end(job, {.exit_code = code}); }

  Accept job;
  uint64_t last_key = 0;
};

TEST_CASE("a grant that no machine has recorded is not stored, and the stored claim overtakes it") {
  TokenRig rig("a");
  rig.ask("b");
  rig.tell({WantAnswered{rig.job.claim, rig.sent<WantTokens>().at(0).id}});
  const AmendClaim announced = rig.sent<AmendClaim>().at(0);
  CHECK(format_limit_list(announced.charged) == "a,b");
  CHECK(rig.held() == "a");
  SUBCASE("the session ends") {
    rig.disconnect();
    rig.connect();
    CHECK(rig.sent<WantTokens>().size() == 1);
  }
  SUBCASE("the daemon restarts") {
    rig.restart();
  }
  const Claim stored = rig.sent<SubmitterSnapshot>().at(0).claims.at(0);
  CHECK(stored.revision > announced.revision);
  CHECK(format_limit_list(stored.charged) == "a");
}

TEST_CASE("amendments leave a claim the same in any order, however often each comes") {
  TokenRig rig("a:2");
  const Claim first = rig.core->find_attempt(rig.job.claim).value().claim;
  rig.release({.token = "a"});
  rig.take("a,b");
  rig.edit("1", {{"TimeLimit", "30"}});
  const std::vector<AmendClaim> changes = rig.sent<AmendClaim>();
  REQUIRE(changes.size() == 4);
  Claim last = rig.core->find_attempt(rig.job.claim).value().claim;
  // Only the submit daemon's copy dates its changes.
  CHECK(std::exchange(last.token_changes, {}).size() == 2);
  std::vector<size_t> order{0, 1, 1, 2, 3};
  do {
    Claim copy = first;
    for (const size_t place : order) apply_change(copy, changes[place]);
    apply_change(copy, {.claim = first.id, .released_tokens = {"license/a"}});
    CHECK(copy == last);
  } while (std::ranges::next_permutation(order).found);
}

TEST_CASE("a request is withdrawn with its tool, and a queue from a backup takes the pool's later revision") {
  TokenRig rig("a");
  const CallId call = rig.ask("b");
  rig.tell({WantAnswered{rig.job.claim, 1}});
  rig.core->on_caller_gone(call);
  rig.run();
  CHECK(rig.sent<DropWant>() == std::vector<DropWant>{{rig.job.claim, 1}});
  CHECK(format_limit_list(rig.sent<AmendClaim>().back().charged) == "a");
  rig.tell({WantAnswered{rig.job.claim, 1, true}});
  CHECK(rig.held() == "a");
  rig.tell({AmendClaim{.claim = rig.job.claim, .revision = 41, .charged = parse_limit_list("c:3").value()}});
  CHECK(rig.release({.token = "c:1"}) == "c:2");
  CHECK(rig.sent<AmendClaim>().back().revision > 42);
}

TEST_CASE("a release takes nothing from a command's loan, nor by default from another task") {
  TokenRig rig("a:3");
  rig.take("a", loan_holder(77));
  rig.take("a:2", task_holder("0", "0"));
  rig.take("a:2", task_holder("0", "1"));
  CHECK(rig.release({.token = "a", .holder = task_holder("0", "1")}) == "a:6");
  CHECK(rig.release({.token = "a:0.5", .key = 50}) == "a:5.5");
  CHECK(rig.release({.token = "a:0.5", .key = 50}) == "a:5.5");
  CHECK(rig.release({.token = "a:6"}) == "job 1.0 holds 5.5 of a, so it cannot give back 6");
  CHECK(rig.release({.token = "a"}) == "a:3");
  rig.restart();
  CHECK(rig.release({.token = "a"}) == "a");
  CHECK(rig.release({.token = "a"}) == Containing{"is held by `allot token run`"});
  CHECK(rig.release({.holder = loan_holder(78)}) == "a");
  SUBCASE("its command ends") {
    CHECK(rig.release({.holder = loan_holder(77)}).empty());
  }
  SUBCASE("by force") {
    CHECK(rig.release({.token = "a", .force = true}).empty());
    rig.take("a");
    CHECK(rig.release({.holder = loan_holder(77)}) == "a");
  }
}

TEST_CASE("a request pins the job's own tokens and the loans that it is within, as they change") {
  TokenRig rig("a");
  rig.take("b", loan_holder(7));
  rig.take("c", loan_holder(8));
  rig.ask("d", loan_holder(9), {loan_holder(7)});
  const TokenShare loan{loan_holder(7), parse_limit_list("b").value()};
  CHECK(rig.sent<WantTokens>().back().pinned == std::vector<TokenShare>{{"", parse_limit_list("a").value()}, loan});
  rig.release({.token = "a"});
  CHECK(rig.sent<WantTokens>().back().pinned == std::vector<TokenShare>{loan});
  CHECK(rig.sent<WantTokens>().back().id == 3);
}

TEST_CASE("only a running job's owner can take tokens for it, and only real ones") {
  TokenRig rig("a");
  rig.submit();
  const auto refusal = [&](const Caller& caller, JobId job, const Tres& tokens) {
    return rig.call(caller, make_call(TakeTokens{job, 1, tokens})).refusal.value_or(Refusal{}).message;
  };
  const Tres one = parse_limit_list("a").value();
  CHECK(refusal(kBob, {1, 0}, one) == Containing{"not yours"});
  CHECK(refusal(kAlice, {2, 0}, one) == "job 2.0 is not running");
  CHECK(refusal(kAlice, {3, 0}, one) == "job 3.0 is not in the queue");
  CHECK(refusal(kAlice, {1, 0}, {{"cpu", Amount::whole(1)}}) == Containing{"malformed"});
  CHECK(refusal(kAlice, {1, 0}, {{"license/a", Amount{-1}}}) == Containing{"malformed"});
  CHECK(refusal(kAlice, {1, 0}, parse_limit_list("a:100000000000").value()) == Containing{"than can be counted"});
  rig.disconnect();
  CHECK(refusal(kAlice, {1, 0}, one) == Containing{"the negotiator cannot be reached"});
}

TEST_CASE("an attempt is charged each token for the time that it held it, and the next starts as the first did") {
  TokenRig rig("a:2");
  rig.pass(Seconds{25});
  rig.release({.token = "a"});
  rig.take("b:4");
  rig.pass(Seconds{50});
  rig.restart();
  rig.release({.token = "b:3"});
  rig.pass(Seconds{25});
  rig.end(rig.job, {EndCause::evicted});
  CHECK(format_limit_list(rig.sent<UsageRecord>().at(0).charged) == "a:0.5,b:2.25");
  CHECK(rig.list({.ended = true, .attributes = {"AllocTRES"}, .earlier_attempts = true}) ==
        Containing{"license/a=0.5,license/b=2.25"});
  CHECK(format_limit_list(rig.sent<Demand>().back().request.tokens) == "a:2");
}

constexpr std::string_view kDenials =
    "VCS_LIMIT = 1\nVCS_LIMIT_DENIED_CODES = 3, 40-42\nLIMIT_DENIED_CODES = 9\n"
    "LIMIT_DENIED_PAUSE = 10\nLIMIT_DENIED_MAX_PAUSE = 30\nLIMIT_DENIED_RETRIES = 4\n";

TEST_CASE("a job whose checkout is denied pauses for longer each time, and is held in the end") {
  TokenRig rig("vcs", kDenials, {{"JobMaxRetries", "0"}, {"OnExitHold", "ExitCode != 0"}});
  rig.submit({{"Dependency", "\"afterok:1\""}});
  for (const int64_t pause : {10, 20, 30, 30}) {
    rig.exit_with(41);
    rig.restart();
    rig.pass(Seconds{pause - 1});
    CHECK(rig.wanted(1) == 0);
    CHECK(rig.queue({"PendingReason"}) == "1.0 CheckoutDenied; 2.0 Dependency");
    CHECK(rig.queue({"LastRejMatchReason"}) == Containing{"its checkout of vcs was denied (exit code 41)"});
    rig.pass(Seconds{1});
    rig.job = rig.start(1);
  }
  rig.exit_with(3);
  CHECK(rig.queue({"HoldReasonCode", "HoldReason"}) ==
        Containing{"1.0 26 its checkout of vcs was denied (exit code 3), and that makes 5 in a row"});
  rig.act("1", JobAction::release);
  rig.job = rig.start(1);
  rig.exit_with(3);
  CHECK(rig.queue({"NumDenials"}) == Containing{"1.0 1;"});
  rig.edit("1", {{"DeniedUntil", "undefined"}});
  rig.end(rig.start(1));
  CHECK(rig.history({"EndState", "NumJobCompletions"}) == "1.0 COMPLETED 1");
  CHECK(rig.wanted(2) == 1);
}

TEST_CASE("an exit code means a denial only for a token that the job had") {
  struct Case {
    std::string limits;
    int32_t code;
    std::string state;
    AdText ad;
  };
  for (const Case& one :
       std::vector<Case>{{"vcs", 4, "1.0 FAILED undefined"},
                         {"vcs", 9, "1.0 FAILED undefined"},
                         {"db", 3, "1.0 FAILED undefined"},
                         {"", 9, "1.0 FAILED undefined"},
                         {"db", 9, ""},
                         {"vcs", 3, "1.0 COMPLETED undefined", {{"JobSuccessExitCode", "3"}}},
                         {"vcs",
                          3,
                          "1.0 FAILED its checkout of vcs was denied (exit code 3), and it may not be requeued",
                          {{std::string(attr::kRequeue), "false"}}}}) {
    TokenRig rig(one.limits, kDenials, one.ad);
    rig.exit_with(one.code);
    CHECK(rig.history({"EndState", "EndReason"}) == one.state);
  }
  for (const int32_t command_code : {0, 3}) {
    TokenRig rig("", kDenials);
    rig.take("vcs", loan_holder(5));
    rig.release({.exit_code = command_code, .holder = loan_holder(5)});
    rig.exit_with(3);
    CHECK(rig.queue({"PendingReason"}) == (command_code == 3 ? "1.0 CheckoutDenied" : ""));
  }
}

}  // namespace
}  // namespace allot::submit
