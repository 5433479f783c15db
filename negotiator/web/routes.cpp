#include "negotiator/web/routes.h"

#include <algorithm>
#include <array>

#include "negotiator/web/access.h"
#include "negotiator/web/action_routes.h"
#include "negotiator/web/assets.h"
#include "negotiator/web/job_routes.h"
#include "negotiator/web/machine_routes.h"
#include "negotiator/web/pool_routes.h"
#include "negotiator/web/sign_in.h"

namespace allot::web {
namespace {

template <JobAction Action>
Status on_jobs(const ExchangePtr& exchange) {
  return act_on_jobs(exchange, Action);
}

template <MachineAction Action>
Status on_machines(const ExchangePtr& exchange) {
  return act_on_machines(exchange, Action);
}

Status send_description(const ExchangePtr& exchange) {
  exchange->respond({.body = std::string(find_asset("openapi.json").value_or(""))});
  return {};
}

constexpr auto kRoutes = std::to_array<Route>({
    {"GET", "/healthz", Needs::nothing, send_health},
    {"GET", "/metrics", Needs::reader, send_metrics},
    {"GET", "/api/v1/openapi.json", Needs::reader, send_description},
    {"GET", "/api/v1/summary", Needs::reader, send_summary},
    {"GET", "/api/v1/limits", Needs::reader, send_limits},
    {"GET", "/api/v1/limits/history", Needs::reader, send_history},
    {"GET", "/api/v1/shares", Needs::reader, send_shares},
    {"GET", "/api/v1/pools", Needs::reader, send_resource_pools},
    {"GET", "/api/v1/jobs", Needs::reader, send_jobs},
    {"GET", "/api/v1/job", Needs::reader, send_job},
    {"GET", "/api/v1/why", Needs::reader, send_explanation},
    {"GET", "/api/v1/output", Needs::user, send_output},
    {"POST", "/api/v1/jobs", Needs::user, submit_jobs},
    {"POST", "/api/v1/jobs/cancel", Needs::user, on_jobs<JobAction::remove>},
    {"POST", "/api/v1/jobs/hold", Needs::user, on_jobs<JobAction::hold>},
    {"POST", "/api/v1/jobs/release", Needs::user, on_jobs<JobAction::release>},
    {"POST", "/api/v1/jobs/requeue", Needs::user, on_jobs<JobAction::requeue>},
    {"GET", "/api/v1/machines", Needs::reader, send_machines},
    {"GET", "/api/v1/machines/map", Needs::reader, send_machine_map},
    {"GET", "/api/v1/slots", Needs::reader, send_slots},
    {"GET", "/api/v1/timeline", Needs::reader, send_timeline},
    {"POST", "/api/v1/machines/drain", Needs::user, on_machines<MachineAction::drain>},
    {"POST", "/api/v1/machines/resume", Needs::user, on_machines<MachineAction::resume>},
    {"POST", "/api/v1/session", Needs::nothing, open_session},
    {"GET", "/api/v1/session", Needs::reader, send_session},
    {"POST", "/api/v1/session/end", Needs::user, end_session},
    {"GET", "/api/v1/credentials", Needs::user, send_credentials},
    {"POST", "/api/v1/credentials", Needs::user, make_token},
    {"POST", "/api/v1/credentials/revoke", Needs::user, revoke_credentials},
});

std::optional<HttpResponse> page_file(std::string_view path) {
  const std::string_view name = path == "/" ? "index.html" : path.substr(std::min<size_t>(path.size(), 1));
  const std::optional<std::string_view> text = find_asset(name);
  if (!text || name.ends_with(".json")) return std::nullopt;
  HttpResponse response = {200, "text/plain; charset=utf-8", std::string(*text)};
  if (name.ends_with(".html")) response.content_type = "text/html; charset=utf-8";
  if (name.ends_with(".js")) response.content_type = "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) response.content_type = "text/css; charset=utf-8";
  return response;
}

HttpResponse off_every_route(const HttpRequest& request) {
  std::optional<HttpResponse> file = page_file(request.path);
  if (file && request.method == "GET") return *std::move(file);
  std::vector<std::string> methods;
  if (file) methods = {"GET"};
  for (const Route& route : kRoutes) {
    if (route.path == request.path) methods.emplace_back(route.method);
  }
  if (methods.empty()) return error_response(404, "there is no such path; /api/v1/openapi.json lists them");
  HttpResponse response = error_response(405, "this path takes only " + join(methods, " and "));
  response.headers = fmt::format("Allow: {}\r\n", join(methods, ", "));
  return response;
}

// The page keeps its session out of cookies, so only a proxy's sign-in goes with a request that another site makes.
// Such a site can send JSON only after asking leave, which is never given.
std::optional<HttpResponse> refusal_of_forgery(const HttpRequest& request) {
  if (request.method == "GET") return std::nullopt;
  if (is_from_another_site(request)) return error_response(403, "a page of another site may not act here");
  if (!istarts_with(request.header("Content-Type"), "application/json"))
    return error_response(415, "send the body with `Content-Type: application/json`");
  return std::nullopt;
}

void follow_route(const Route& route, const ExchangePtr& exchange) {
  if (route.needs != Needs::nothing && exchange->visitor.proof == Proof::none)
    return exchange->refuse(401,
                            fail("send a token from `allot web --new-token NAME`, as `Authorization: Bearer TOKEN`"));
  if (route.needs == Needs::user && !exchange->visitor.is_user())
    return exchange->refuse(403, fail("the pool's token reads only what anyone may; sign in with `allot web --link`"));
  if (const Status answered = route.answer(exchange); !answered) exchange->refuse(400, answered.error());
}

}  // namespace

std::span<const Route> routes() {
  return kRoutes;
}

void serve(const std::shared_ptr<Site>& site, const HttpRequest& request, const Respond& respond) {
  if (!is_own_host(request.header("Host"), site->host_names))
    return respond(error_response(403, "the Host header names another host; an admin can add the name to WEB_HOSTS"));
  const auto* route = std::ranges::find_if(
      kRoutes, [&](const Route& each) { return each.path == request.path && each.method == request.method; });
  if (route == kRoutes.end()) return respond(off_every_route(request));
  if (std::optional<HttpResponse> refusal = refusal_of_forgery(request)) return respond(*std::move(refusal));
  const auto follow = [=](const Result<Visitor>& visitor) {
    if (!visitor) return respond(error_response(401, visitor.error().message));
    follow_route(*route, std::make_shared<Exchange>(site, request, *visitor, respond));
  };
  route->needs == Needs::nothing ? follow(Visitor{}) : identify(*site, request, follow);
}

}  // namespace allot::web
