#include "negotiator/web/routes.h"

#include <doctest/doctest.h>

#include "negotiator/web/access.h"
#include "negotiator/web/assets.h"
#include "schema/base/clock.h"
#include "schema/proto/limit_history.h"
#include "schema/proto/pool_calls.h"
#include "schema/proto/queue_calls.h"
#include "schema/proto/report.h"
#include "schema/wire/answer.h"
#include "tests/unit/containing.h"
#include "tests/unit/web/fake_site.h"

namespace allot::web {
namespace {

LimitList one_limit(const std::string& name, int64_t used) {
  return {{{{.limit = name, .used = Amount::whole(used), .maximum = Amount::whole(1000)}}}};
}

Answer jobs_at(const std::string& submitter, const std::vector<int64_t>& clusters, std::optional<JobTotals> totals) {
  JobList list{.submitter = submitter, .totals = std::move(totals)};
  for (const int64_t cluster : clusters) list.clusters.push_back({cluster, {{"JobStatus", "1"}}, {{{0, 1, 1}}}});
  return make_answer(list);
}

std::string ids_in(const Json& page) {
  std::vector<std::string> ids;
  for (const Json& row : page["jobs"]) ids.push_back(row["ids"]);
  return join(ids, " ");
}

}  // namespace

TEST_CASE("only health and signing in need no secret, and the pool's token changes nothing") {
  const FakeSite pool;
  for (const Route& route : routes()) {
    if (route.path == "/healthz" || (route.path == "/api/v1/session" && route.method == "POST")) continue;
    for (const char* secret : {"", "sesam", "sesame1"})
      CHECK(pool.send(route.method, route.path, secret).status == 401);
    if (route.method == "POST") CHECK(pool.send(route.method, route.path, "sesame").status == 403);
  }
  CHECK(pool.asked.empty());
  CHECK(pool.get("/api/v1/summary?token=sesame", "").status == 200);
  CHECK(pool.get("/api/v1/output?job=1.0").status == 403);
  CHECK(pool.get("/", "").body.find("sesame") == std::string::npos);
  CHECK(pool.get("/../web-token").status == 404);
  CHECK(pool.get("/api/v1/jobs/cancel").headers == "Allow: POST\r\n");
}

TEST_CASE("another site's name in the Host header is refused") {
  for (const char* host : {"localhost", "127.0.0.1:8080", "[::1]:80", "[::1]", "Head.example:1"})
    CHECK(is_own_host(host, {"head.example"}));
  for (const char* host : {"", "other.example", "localhost.other.example", "127.0.0.1.other.example:80"})
    CHECK(!is_own_host(host, {"head.example"}));
  serve(FakeSite().site, {.path = "/healthz", .headers = {{"Host", "other.example"}}},
        [](const HttpResponse& response) { CHECK(response.status == 403); });
}

TEST_CASE("OpenAPI describes every route") {
  const Json paths = Json::parse(find_asset("openapi.json").value_or(""))["paths"];
  for (const Route& route : routes()) CHECK(paths.at(std::string(route.path)).contains(to_lower(route.method)));
}

TEST_CASE("health fails while the negotiator grants nothing, and a refusal is passed on") {
  FakeSite pool;
  pool.answers["GetHealth"] = make_answer(PoolHealth{});
  pool.answers["ListMachines"] = refuse({"busy"});
  CHECK(pool.get("/healthz").status == 503);
  CHECK(pool.get("/api/v1/summary").body == R"({"error":"busy"})");
}

TEST_CASE("a bad parameter is named") {
  const FakeSite pool;
  for (const char* target :
       {"/api/v1/jobs?limit=0", "/api/v1/jobs?state=x", "/api/v1/jobs?from=x", "/api/v1/why?job=x",
        "/api/v1/jobs?sort=x", "/api/v1/jobs?since=x", "/api/v1/jobs?search=%ff", "/api/v1/machines?sort=x",
        "/api/v1/machines?state=down", "/api/v1/machines/map?state=down", "/api/v1/limits/history",
        "/api/v1/limits/history?series=a||&since=2000", "/api/v1/limits/history?seconds=x"})
    CHECK(pool.get(target).status == 400);
  CHECK(pool.get("/api/v1/jobs?submitter=b").status == 404);
  CHECK(pool.json("/api/v1/jobs?usr=bob")["problems"].dump() == Containing{"no parameter 'usr'"});
  CHECK(pool.json("/api/v1/jobs?user=a&user=b")["problems"].dump() == Containing{"user is given more than once"});
  const Json described = Json::parse(find_asset("openapi.json").value_or(""));
  for (const Json& parameter : described["paths"]["/api/v1/jobs"]["get"]["parameters"])
    CHECK(pool.json("/api/v1/jobs?" + parameter["name"].get<std::string>() + "=")["problems"].empty());
  for (const char* target : {"/%", "/?a=%zz", "/?a=%4", "/%00"}) CHECK(!parse_target(target));
}

TEST_CASE("machines are named as the commands name them") {
  const FakeSite pool;
  const std::string token = pool.issue({.user = "root", .owner = true}, MakeWebToken{"t"});
  CHECK(pool.send("POST", "/api/v1/machines/drain", token, R"({"machines": ["n[1,3-4]", "g"]})").body ==
        R"({"changed":4})");
}

TEST_CASE("a user's text stays one label of one metric") {
  FakeSite pool;
  pool.answers["ListLimits"] = make_answer(one_limit("a\"} 1\n\\\xff", 2));
  CHECK(pool.get("/metrics").body ==
        Containing{"\nallot_limit_used{limit=\"a\\\"} 1?\\\\\xEF\xBF\xBD\",key=\"\",resource=\"\"} 2\n"});
}

TEST_CASE("like jobs are one row, and rows stop at the limit") {
  FakeSite pool;
  const ClusterJobs cluster = {
      7, {{"Owner", "\"alice\""}, {"Environment", "\"SECRET=1\""}}, {{{0, 100'000, 1}}, {{100'000, 1, 1}}}};
  pool.answers["ListJobs"] = make_answer(JobList{.submitter = "a", .clusters = {cluster}});
  const std::string body = pool.get("/api/v1/jobs?limit=1").body;
  CHECK(body == Containing{R"("ids":"7.0-99999")"});
  CHECK(body == Containing{R"("more":true)"});
  CHECK(body.find("SECRET") == std::string::npos);
  CHECK(pool.get("/api/v1/jobs?limit=2").body == Containing{R"("more":false)"});
}

TEST_CASE("the pages of several submit daemons are merged, and one that cannot search is searched for") {
  FakeSite pool;
  pool.answers["GetHealth"] = make_answer(PoolHealth{.submitters = {"new", "old"}, .absent_submitters = {"gone"}});
  pool.answers["ListJobs@new"] = jobs_at("new", {90, 70, 50, 30}, JobTotals{500, {{"waiting", 500}}});
  pool.answers["ListJobs@old"] = jobs_at("old", {2, 4, 6, 60, 80}, std::nullopt);
  const Json page = pool.json("/api/v1/jobs?sort=-id&offset=1&limit=3");
  CHECK(ids_in(page) == "80.0 70.0 60.0");
  CHECK(page["total_jobs"] == 505);
  CHECK(page["problems"].dump() == Containing{"gone is away"});
  CHECK(ids_in(pool.json("/api/v1/jobs?submitter=old&sort=-id&offset=3")) == "4.0 2.0");
  CHECK(ids_in(pool.json("/api/v1/jobs?submitter=new&sort=-id&offset=100&limit=4")) == "90.0 70.0 50.0 30.0");
  CHECK(pool.get("/api/v1/jobs?submitter=gone").status == 503);
}

TEST_CASE("output is for the job's owner alone, and is not cut within a character") {
  FakeSite pool;
  pool.answers["ListJobs"] =
      make_answer(JobList{.submitter = "a", .clusters = {{7, {{"Owner", "\"alice\""}}, {{{0, 1, 1}}}}}});
  pool.answers["ReadJobOutput"] = make_answer(JobOutput{.offset = 9, .bytes = "\x82\xAC für \xE2\x82"});
  CHECK(pool.json("/api/v1/output?job=7.0", pool.issue({.user = "alice"}, MakeWebToken{"t"}))["text"] == " für ");
  CHECK(pool.get("/api/v1/output?job=7.0", pool.issue({.user = "root", .owner = true}, MakeWebToken{"t"})).status ==
        403);
}

TEST_CASE("a share of the pool is one among siblings, of the parent's, on whichever page") {
  FakeSite pool;
  pool.answers["ListShares"] =
      make_answer(ShareList{{{.account = "root"},
                             {.account = "lab", .depth = 1, .normal_shares = 0.5},
                             {.account = "lab", .user = "al", .depth = 2, .normal_shares = 0.5},
                             {.account = "eng", .depth = 1, .normal_shares = 0.5}}});
  const Json page = pool.json("/api/v1/shares?search=lab&offset=1&limit=5");
  CHECK(page["total_tree"] == 2);
  CHECK(page["tree"].size() == 1);
  CHECK(page["tree"].at(0)["pool_shares"] == 0.25);
}

TEST_CASE("a GPU is free if no job has any of it and its machine takes jobs") {
  const auto machine = [](const std::string& name, bool responding, std::vector<Device> busy) {
    const Slot slot{.devices = {{"gres/gpu", "a100", "0"}, {"gres/gpu", "a100", "1"}, {"gres/gpu", "t4", "2"}}};
    return MachineStatus{.record = {.machine = {.name = name, .slots = {slot}}, .outages = {{from_unix_seconds(900)}}},
                         .responding = responding,
                         .busy_devices = std::move(busy)};
  };
  const Device shared{"gres/gpu", "a100", "0"};
  FakeSite pool;
  pool.answers["ListMachines"] = make_answer(
      MachineList{{machine("g10", true, {shared, shared}), machine("g2", true, {}), machine("g3", false, {})}});
  CHECK(pool.json("/api/v1/machines/map")["gpus"].dump() ==
        R"([{"free":3,"total":6,"type":"a100"},{"free":2,"total":3,"type":"t4"}])");
  const HttpResponse page = pool.get("/api/v1/machines?free_gpu=A100&offset=1");
  CHECK(page.headers == "X-Total-Count: 2\r\n");
  CHECK(Json::parse(page.body).at(0)["name"] == "g10");
  CHECK(pool.json("/api/v1/machines?state=silent").at(0)["since"] == 900);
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
  FakeSite pool;
  pool.answers["GetLimitHistory"] = make_answer(LimitHistory{.from = from_unix_seconds(975), .limits = {past}});
  CHECK(pool.get("/api/v1/limits/history?series=db||license/db&series=gone||").body ==
        R"({"series":{"db||license/db":[{"max":4.0,"outside":0.0,"time":975,"used":1.0,"waiting":0},)"
        R"({"max":4.0,"outside":2.0,"time":990,"used":1.0,"waiting":0},)"
        R"({"max":4.0,"outside":2.0,"time":1000,"used":0.0,"waiting":0}],"gone||":[]},"time":1000})");
}

}  // namespace allot::web
