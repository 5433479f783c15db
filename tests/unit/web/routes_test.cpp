#include "negotiator/web/routes.h"

#include <doctest/doctest.h>

#include "negotiator/web/access.h"
#include "negotiator/web/assets.h"
#include "negotiator/web/job_search.h"
#include "schema/base/clock.h"
#include "schema/classad/evaluate.h"
#include "schema/proto/limit_history.h"
#include "schema/proto/pool_calls.h"
#include "schema/proto/report.h"
#include "schema/wire/answer.h"
#include "tests/unit/containing.h"

namespace allot::web {
namespace {

// A pool whose answers are given by method. It leaves every other call of the negotiator's with an empty answer.
struct FakePool {
  std::map<std::string, Answer, std::less<>> answers = {
      {"GetHealth", make_answer(PoolHealth{.granting = true, .submitters = {"a"}})}};
  std::shared_ptr<Site> site = std::make_shared<Site>(
      Site{.ask = [this](const std::string&, const Call& call, const Reply& reply) { reply(answers[call.method]); },
           .clock = [] { return from_unix_seconds(1000); },
           .token = "sesame"});

  HttpResponse get(std::string_view target, std::string authorization = "Bearer sesame",
                   std::string host = "localhost:80") const {
    HttpRequest request = parse_target(target).value();
    request.host = std::move(host);
    request.authorization = std::move(authorization);
    std::optional<HttpResponse> first;
    serve(site, request, [&](HttpResponse response) { first = first.value_or(std::move(response)); });
    return first.value_or(HttpResponse{0});
  }
};

LimitList one_limit(const std::string& name, int64_t used) {
  return {{{{.limit = name, .used = Amount::whole(used), .maximum = Amount::whole(1000)}}}};
}

bool search_finds(std::string_view query, std::string_view job) {
  const ListJobs search = job_searches_of(parse_target(query).value()).value().at(0);
  const classad::Ad ad = classad::Ad::parse(job).value();
  return classad::evaluate(classad::Expr::parse(search.filter.constraint).value(), {.my = &ad}).is_true();
}

}  // namespace

TEST_CASE("everything but health needs the token") {
  const FakePool pool;
  std::vector<std::string_view> paths = route_paths();
  paths.insert(paths.end(), {"/", "/page.js", "/nothing"});
  for (const std::string_view path : paths) {
    for (const char* header : {"", "Bearer ", "Bearer sesam", "Basic sesame"})
      CHECK(pool.get(path, header).status == (path == "/healthz" ? 200 : 401));
  }
  CHECK(pool.get("/?token=sesame", "").body == Containing{"page.js?token=sesame"});
  CHECK(pool.get("/", "").body.find("sesame") == std::string::npos);
  CHECK(pool.get("/../web-token").status == 404);
}

TEST_CASE("another site's name in the Host header is refused") {
  for (const char* host : {"localhost", "127.0.0.1:8080", "[::1]:80", "[::1]", "Head.example:1"})
    CHECK(is_own_host(host, {"head.example"}));
  for (const char* host : {"", "other.example", "localhost.other.example", "127.0.0.1.other.example:80"})
    CHECK(!is_own_host(host, {"head.example"}));
  CHECK(FakePool().get("/healthz", "", "other.example").status == 403);
}

TEST_CASE("OpenAPI describes every route") {
  for (const std::string_view path : route_paths())
    CHECK(find_asset("openapi.json").value_or("").find(fmt::format("\"{}\"", path)) != std::string::npos);
}

TEST_CASE("health fails while the negotiator grants nothing, and a refusal is passed on") {
  FakePool pool;
  pool.answers["GetHealth"] = make_answer(PoolHealth{});
  pool.answers["ListMachines"] = refuse({"busy"});
  CHECK(pool.get("/healthz").status == 503);
  CHECK(pool.get("/api/v1/summary").body == R"({"error":"busy"})");
}

TEST_CASE("a bad parameter is named") {
  const FakePool pool;
  for (const char* target : {"/api/v1/jobs?limit=0", "/api/v1/jobs?state=x", "/api/v1/jobs?from=x", "/api/v1/why?job=x",
                             "/api/v1/limits/history?seconds=x"})
    CHECK(pool.get(target).status == 400);
  CHECK(pool.get("/api/v1/jobs?submitter=b").status == 404);
  for (const char* target : {"/%", "/?a=%zz", "/?a=%4", "/%00"}) CHECK(!parse_target(target));
}

TEST_CASE("a user's text stays one label of one metric") {
  FakePool pool;
  pool.answers["ListLimits"] = make_answer(one_limit("a\"} 1\n\\\xff", 2));
  CHECK(pool.get("/metrics").body ==
        Containing{"\nallot_limit_used{limit=\"a\\\"} 1?\\\\\xEF\xBF\xBD\",key=\"\",resource=\"\"} 2\n"});
}

TEST_CASE("like jobs are one row, and rows stop at the limit") {
  FakePool pool;
  const ClusterJobs cluster = {
      7, {{"Owner", "\"alice\""}, {"Environment", "\"SECRET=1\""}}, {{{0, 100'000, 1}}, {{100'000, 1, 1}}}};
  pool.answers["ListJobs"] = make_answer(JobList{"a", {cluster}});
  const std::string body = pool.get("/api/v1/jobs?limit=1").body;
  CHECK(body == Containing{R"("ids":"7.0-99999")"});
  CHECK(body == Containing{R"("more":true)"});
  CHECK(body.find("SECRET") == std::string::npos);
  CHECK(pool.get("/api/v1/jobs?limit=2").body == Containing{R"("more":false)"});
}

TEST_CASE("a search is for plain words, all of which must occur") {
  const char* job = R"([Owner = "alice"; JobBatchName = "fit (a+b) \"x\""; JobStatus = 1])";
  CHECK(search_finds("/?search=ALI+(a%2Bb)+%22x&state=waiting", job));
  CHECK(!search_finds("/?search=alice+bob", job));
  CHECK(!search_finds("/?search=a.ice", job));
  CHECK(!search_finds("/?search=%22)||true||(%22", job));
  CHECK(!search_finds("/?search=alice&state=held", job));
}

TEST_CASE("a history has a sample wherever the record changes, and ends with the present") {
  const auto at = [](int64_t used, int64_t outside) {
    return LimitSums{
        .maximum = Amount::whole(4), .peak = Amount::whole(used), .peak_with_outside = Amount::whole(used + outside)};
  };
  const LimitPast past{.id = {"db", "", "license/db", true},
                       .steps = {{from_unix_seconds(970), at(1, 0)},
                                 {from_unix_seconds(980), at(1, 0)},
                                 {from_unix_seconds(990), at(1, 2)}},
                       .present = at(0, 2)};
  FakePool pool;
  pool.answers["GetLimitHistory"] = make_answer(LimitHistory{.from = from_unix_seconds(975), .limits = {past}});
  CHECK(pool.get("/api/v1/limits/history?series=db||license/db&series=gone||").body ==
        R"({"series":{"db||license/db":[{"max":4.0,"outside":0.0,"time":975,"used":1.0,"waiting":0},)"
        R"({"max":4.0,"outside":2.0,"time":990,"used":1.0,"waiting":0},)"
        R"({"max":4.0,"outside":2.0,"time":1000,"used":0.0,"waiting":0}],"gone||":[]},"time":1000})");
}

}  // namespace allot::web
