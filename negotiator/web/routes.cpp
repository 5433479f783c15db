#include "negotiator/web/routes.h"

#include <deque>

#include "negotiator/web/access.h"
#include "negotiator/web/assets.h"
#include "negotiator/web/json_text.h"
#include "negotiator/web/metrics.h"
#include "schema/jobs/job_id.h"
#include "schema/json/reports.h"
#include "schema/wire/answer.h"

namespace allot::web {
namespace {

constexpr size_t kMostHoldersServed = 100;
constexpr Seconds kLongestHistory = std::chrono::days{366};
constexpr int64_t kMostSamples = 480;
constexpr std::string_view kHtmlType = "text/html; charset=utf-8";
constexpr std::string_view kPlainType = "text/plain; charset=utf-8";

// What the negotiator has said for one request.
struct PoolAnswers {
  PoolHealth health;
  LimitList limits;
  MachineList machines;
  SlotList slots;
  PoolJobs jobs;
  ShareList shares;
  ResourcePoolList pools;
};

struct Question {
  Call call;
  std::function<Status(const Answer&, PoolAnswers&)> keep;
};

template <class Request, class Wanted>
Question question(const Request& request, Wanted PoolAnswers::*place) {
  return {make_call(request), [place](const Answer& answer, PoolAnswers& answers) -> Status {
            ALLOT_ASSIGN(answers.*place, read_answer<Wanted>(answer));
            return {};
          }};
}

// One request, until it is answered.
struct Exchange {
  std::weak_ptr<Site> site;
  HttpRequest request;
  Respond respond;
  PoolAnswers pool;
  size_t awaited = 0;
  std::deque<std::pair<std::string, ListJobs>> searches;  // still to be made, each of a submit daemon
  JobRows jobs;

  void send(std::string json) const { respond({.body = std::move(json)}); }
  void refuse(unsigned status, const Error& error) const { respond(error_response(status, error.message)); }
};
using ExchangePtr = std::shared_ptr<Exchange>;

void send_health(Site&, const ExchangePtr& exchange) {
  const bool granting = exchange->pool.health.granting;
  exchange->respond({granting ? 200U : 503U, kPlainType, granting ? "ok\n" : "not granting\n"});
}

void send_metrics(Site&, const ExchangePtr& exchange) {
  const PoolAnswers& pool = exchange->pool;
  exchange->respond(
      {200, "text/plain; version=0.0.4; charset=utf-8",
       metrics_text(pool.health, pool_totals(pool.machines, pool.jobs), pool.limits, pool.shares, pool.pools)});
}

void send_summary(Site& site, const ExchangePtr& exchange) {
  const PoolAnswers& pool = exchange->pool;
  exchange->send(summary_json(pool.health, pool_totals(pool.machines, pool.jobs), site.clock()));
}

void send_limits(Site&, const ExchangePtr& exchange) {
  LimitList& list = exchange->pool.limits;
  for (LimitUse& use : list.limits) use.limit.holders.resize(std::min(use.limit.holders.size(), kMostHoldersServed));
  exchange->send(to_json(list));
}

void send_history(Site& site, const ExchangePtr& exchange) {
  const std::string given = exchange->request.parameter("seconds");
  const Seconds span{given.empty() ? 3600 : parse_integer(given).value_or(0)};
  if (span < Seconds{1} || span > kLongestHistory)
    return exchange->refuse(400, fail("seconds: '{}' is not a number from 1 to {}", given, kLongestHistory.count()));
  const WallTime now = site.clock();
  const Seconds step = (span + Seconds{kMostSamples - 1}) / kMostSamples;
  GetLimitHistory query{.from = std::max<WallTime>(now - span, {}), .step = step};
  for (const auto& [name, value] : exchange->request.query) {
    if (name == "series") query.series.push_back(value);
  }
  if (query.series.empty()) return exchange->send(history_json({}, {}, now));
  site.ask("", make_call(query), [exchange, now, series = query.series](const Answer& answer) {
    const Result<LimitHistory> history = read_answer<LimitHistory>(answer);
    if (!history) return exchange->refuse(503, history.error());
    exchange->send(history_json(series, *history, std::max(now, history->until)));
  });
}

// Those that a request is about: the one that it names, or all.
Result<std::vector<std::string>> submitters_of(const Exchange& exchange) {
  const std::vector<std::string>& connected = exchange.pool.health.submitters;
  const std::string named = exchange.request.parameter("submitter");
  if (named.empty()) return connected;
  if (!contains(connected, named)) return fail("no submit daemon named {} is connected", named);
  return std::vector{named};
}

// Asks one question after another, so that the rows keep their order.
void search_next_queue(const ExchangePtr& exchange) {
  const std::shared_ptr<Site> site = exchange->site.lock();
  if (!site || exchange->searches.empty() || exchange->jobs.more) return exchange->send(jobs_json(exchange->jobs));
  const std::string submitter = exchange->searches.front().first;
  const ListJobs search = exchange->searches.front().second;
  exchange->searches.pop_front();
  const auto most_rows = static_cast<size_t>(search.block_limit.value_or(1) - 1);
  site->ask(submitter, make_call(search), [=, now = site->clock()](const Answer& answer) {
    const Result<JobList> list = read_answer<JobList>(answer);
    const Status added = list ? add_job_rows(exchange->jobs, *list, most_rows, now) : list.error();
    if (!added) exchange->jobs.problems.push_back(submitter + ": " + added.error().message);
    for (const std::string& warning : answer.warnings) exchange->jobs.problems.push_back(submitter + ": " + warning);
    if (!answer.more) search_next_queue(exchange);
  });
}

void send_jobs(Site&, const ExchangePtr& exchange) {
  const Result<std::vector<ListJobs>> searches = job_searches_of(exchange->request);
  if (!searches) return exchange->refuse(400, searches.error());
  const Result<std::vector<std::string>> submitters = submitters_of(*exchange);
  if (!submitters) return exchange->refuse(404, submitters.error());
  for (const std::string& submitter : *submitters) {
    for (const ListJobs& search : *searches) exchange->searches.emplace_back(submitter, search);
  }
  search_next_queue(exchange);
}

void send_explanation(Site& site, const ExchangePtr& exchange) {
  const std::optional<JobName> name = parse_job_name(exchange->request.parameter("job"));
  if (!name) return exchange->refuse(400, fail("job: give a job's id, such as 12.0"));
  const Result<std::vector<std::string>> submitters = submitters_of(*exchange);
  if (!submitters) return exchange->refuse(404, submitters.error());
  if (submitters->empty()) return exchange->refuse(503, fail("no submit daemon is connected"));
  if (submitters->size() > 1) return exchange->refuse(400, fail("submitter: name one of {}", join(*submitters, ", ")));
  const JobId job = {name->cluster, name->proc.value_or(0)};
  site.ask(submitters->front(), make_call(ExplainJob{job}), [exchange, job](const Answer& answer) {
    Result<Explanation> explanation = read_answer<Explanation>(answer);
    if (!explanation) return exchange->refuse(explanation.error().retry_may_help ? 503 : 404, explanation.error());
    exchange->send(to_json(*explanation, job));
  });
}

struct Route {
  std::string_view path;
  std::vector<Question> questions;
  void (*answer)(Site&, const ExchangePtr&);
};

std::vector<Route> make_routes() {
  const Question health = question(GetHealth{}, &PoolAnswers::health);
  const Question machines = question(ListMachines{}, &PoolAnswers::machines);
  const Question jobs = question(ListPoolJobs{}, &PoolAnswers::jobs);
  const Question shares = question(ListShares{}, &PoolAnswers::shares);
  const Question pools = question(ListResourcePools{}, &PoolAnswers::pools);
  return {
      {"/healthz", {health}, send_health},
      {"/metrics", {health, machines, jobs, shares, pools, question(ListLimits{}, &PoolAnswers::limits)}, send_metrics},
      {"/api/v1/summary", {health, machines, jobs}, send_summary},
      {"/api/v1/limits", {question(ListLimits{.with_holders = true}, &PoolAnswers::limits)}, send_limits},
      {"/api/v1/limits/history", {}, send_history},
      {"/api/v1/jobs", {health}, send_jobs},
      {"/api/v1/why", {health}, send_explanation},
      {"/api/v1/machines", {machines}, [](Site&, const ExchangePtr& e) { e->send(to_json(e->pool.machines)); }},
      {"/api/v1/slots",
       {question(ListSlots{}, &PoolAnswers::slots)},
       [](Site&, const ExchangePtr& e) { e->send(slots_json(e->pool.slots, e->request.parameter("machine"))); }},
      {"/api/v1/shares", {shares}, [](Site&, const ExchangePtr& e) { e->send(to_json(e->pool.shares)); }},
      {"/api/v1/pools", {pools}, [](Site&, const ExchangePtr& e) { e->send(to_json(e->pool.pools)); }},
      {"/api/v1/openapi.json",
       {},
       [](Site&, const ExchangePtr& e) { e->send(std::string(find_asset("openapi.json").value_or(""))); }},
  };
}

const std::vector<Route>& all_routes() {
  static const std::vector<Route> routes = make_routes();
  return routes;
}

void follow_route(const Route& route, Site& site, const ExchangePtr& exchange) {
  if (route.questions.empty()) return route.answer(site, exchange);
  exchange->awaited = route.questions.size();
  for (const Question& asked : route.questions) {
    site.ask("", asked.call, [&route, &asked, exchange](const Answer& answer) {
      if (const Status kept = asked.keep(answer, exchange->pool); !kept) return exchange->refuse(503, kept.error());
      const std::shared_ptr<Site> alive = exchange->site.lock();
      if (--exchange->awaited == 0 && alive) route.answer(*alive, exchange);
    });
  }
}

// The page's files name each other with "?token=TOKEN", since a browser sends no header of ours for them.
std::optional<HttpResponse> page_file(std::string_view path, const std::string& token) {
  constexpr std::string_view kPlaceholder = "token=TOKEN";
  const std::string_view name = path == "/" ? "index.html" : path.substr(std::min<size_t>(path.size(), 1));
  const std::optional<std::string_view> text = find_asset(name);
  if (!text || name.ends_with(".json")) return std::nullopt;
  HttpResponse response = {200, kHtmlType, std::string(*text)};
  if (name.ends_with(".js")) response.content_type = "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) response.content_type = "text/css; charset=utf-8";
  for (size_t at = response.body.find(kPlaceholder); at != std::string::npos;
       at = response.body.find(kPlaceholder, at + 1))
    response.body.replace(at, kPlaceholder.size(), "token=" + token);
  return response;
}

}  // namespace

void serve(const std::shared_ptr<Site>& site, const HttpRequest& request, const Respond& respond) {
  if (!is_own_host(request.host, site->host_names))
    return respond(error_response(403, "the Host header names another host; an admin can add the name to WEB_HOSTS"));
  if (request.path != "/healthz" && !bears_token(request, site->token)) {
    if (request.path == "/") return respond({401, kHtmlType, std::string(find_asset("sign-in.html").value_or(""))});
    return respond(error_response(401, "send the token that `allot web` prints, as `Authorization: Bearer TOKEN`"));
  }
  for (const Route& route : all_routes()) {
    if (route.path == request.path)
      return follow_route(route, *site, std::make_shared<Exchange>(Exchange{site, request, respond}));
  }
  respond(page_file(request.path, site->token)
              .value_or(error_response(404, "there is no such path; /api/v1/openapi.json lists them")));
}

std::vector<std::string_view> route_paths() {
  std::vector<std::string_view> paths;
  for (const Route& route : all_routes()) paths.push_back(route.path);
  return paths;
}

}  // namespace allot::web
