#include "negotiator/web/sign_in.h"

#include <array>

#include "config/accounts/tree.h"
#include "negotiator/web/access.h"
#include "schema/base/units.h"

namespace allot::web {
namespace {

constexpr size_t kLongestTokenName = 64;
constexpr Seconds kUsualTokenTime = std::chrono::days{365};
constexpr Seconds kLongestTokenTime = std::chrono::years{100};

struct AccessCall {
  Site& site;
  const std::string& submitter;
  const Caller& caller;
  const Reply& reply;

  Credential credential(CredentialKind kind, std::optional<Seconds> lifetime) const {
    const WallTime now = site.clock();
    return {.kind = kind,
            .holder = caller,
            .submitter = submitter,
            .made = now,
            .expires = lifetime ? std::optional(now + *lifetime) : std::nullopt};
  }

  // Whose credentials a call is about.
  Result<std::string> subject(const std::string& named) const {
    if (named.empty() || named == caller.user) return caller.user;
    if (config::admin_level(site.pool.policy(), caller) == AdminLevel::administer) return named;
    return fail(RefusalCause::access_denied, "only an admin may see or end the sessions and tokens of another user");
  }

  template <class Body>
  auto answering() const {
    return [reply = reply](const Result<Body>& body) { reply(body ? make_answer(*body) : refuse(body.error())); };
  }
};

Status check_may_hold(const AccessCall& call) {
  if (call.site.address.empty()) return fail("the web page is off; set WEB_LISTEN and run `allot reconfig`");
  // The pool takes a machine's word for less than a credential would give.
  if (call.caller.relayed)
    return fail(RefusalCause::access_denied, "run this where you submit jobs, not on a compute node");
  return {};
}

Status take_access_call(const AccessCall& call, const MakeWebLink&) {
  ALLOT_TRY(check_may_hold(call));
  call.site.credentials.issue(
      call.credential(CredentialKind::link, kLinkTime),
      [answer = call.answering<IssuedCredential>(), page = call.site.address](Result<IssuedCredential> link) {
        // A browser sends no fragment, so the secret is in no log, and a program that previews links does not spend it.
        if (link) link->secret = page + "#sign-in=" + link->secret;
        answer(link);
      });
  return {};
}

Status take_access_call(const AccessCall& call, const MakeWebToken& request) {
  ALLOT_TRY(check_may_hold(call));
  const std::string& name = request.name;
  if (trim(name).empty() || name.size() > kLongestTokenName || printable(name) != name || name == "all" ||
      name == "sessions")
    return fail("give the token a name of up to {} bytes, other than `all` and `sessions`", kLongestTokenName);
  if (request.lifetime && (*request.lifetime < Seconds{1} || *request.lifetime > kLongestTokenTime))
    return fail("a token lasts from a second to 100 years, or is `unlimited`");
  Credential token = call.credential(CredentialKind::token, request.lifetime);
  token.name = name;
  call.site.credentials.issue(std::move(token), call.answering<IssuedCredential>());
  return {};
}

Status take_access_call(const AccessCall& call, const ListCredentials& request) {
  ALLOT_ASSIGN(const std::string user, call.subject(request.user));
  call.reply(make_answer(call.site.credentials.list(user, call.site.clock())));
  return {};
}

Status take_access_call(const AccessCall& call, const RevokeCredentials& request) {
  ALLOT_ASSIGN(const std::string user, call.subject(request.user));
  const auto answer = call.answering<CredentialList>();
  call.site.credentials.revoke({user, request.which}, [=](const Result<CredentialList>& revoked) {
    if (!revoked || !revoked->credentials.empty() || request.which == "all" || request.which == "sessions")
      return answer(revoked);
    answer(fail("{} has no session or token '{}'", printable(user), printable(request.which)));
  });
  return {};
}

template <class Request>
bool try_access_call(const AccessCall& access, const Call& call) {
  if (call.method != Request::kMessageName) return false;
  const std::optional<Request> request = wire::decode<Request>(call.body);
  const Status taken = request ? take_access_call(access, *request) : fail("the {} request is malformed", call.method);
  if (!taken) access.reply(refuse(taken.error()));
  return true;
}

Json credential_json(const Credential& credential) {
  Json fields;
  fields["id"] = credential.id;
  fields["kind"] = credential.kind == CredentialKind::token ? "token" : "session";
  fields["name"] = credential.name;
  fields["user"] = credential.holder.user;
  fields["made"] = date_json(credential.made);
  fields["expires"] = date_json(credential.expires);
  return fields;
}

void send_issued(const Exchange& exchange, const IssuedCredential& issued) {
  Json fields = credential_json(issued.credential);
  fields["secret"] = issued.secret;
  exchange.send(fields, 201);
}

void send_credential_list(const Exchange& exchange, const CredentialList& list) {
  Json rows = Json::array();
  for (const Credential& credential : list.credentials) rows.push_back(credential_json(credential));
  exchange.send(rows);
}

}  // namespace

void identify(Site& site, const HttpRequest& request, const std::function<void(Result<Visitor>)>& known) {
  const std::string secret = secret_of(request);
  // An address is logged and shared, so it may carry only the token that changes nothing.
  if (is_same_secret(secret, site.token) || is_same_secret(request.parameter("token"), site.token))
    return known(Visitor{Proof::pool_token});
  if (const Credential* credential = site.credentials.find(secret, site.clock())) {
    const Proof proof = credential->kind == CredentialKind::token ? Proof::user_token : Proof::session;
    return known(Visitor{proof, credential->holder, *credential});
  }
  if (!secret.empty()) return known(fail("the session or token has expired, was ended, or is wrong; run `allot web`"));
  const std::string name = request.header(site.proxy_header);
  if (name.empty()) return known(Visitor{});
  if (!is_same_secret(request.header("X-Allot-Proxy-Secret"), site.proxy_secret))
    return known(fail("{} counts only beside the right X-Allot-Proxy-Secret", site.proxy_header));
  site.find_user(name, [known](const Result<Caller>& caller) {
    caller ? known(Visitor{Proof::proxy, *caller}) : known(caller.error());
  });
}

bool answer_access_call(Site& site, const std::string& submitter, const Caller& caller, const Call& call,
                        const Reply& reply) {
  const AccessCall access{site, submitter, caller, reply};
  return try_access_call<MakeWebLink>(access, call) || try_access_call<MakeWebToken>(access, call) ||
         try_access_call<ListCredentials>(access, call) || try_access_call<RevokeCredentials>(access, call);
}

Status open_session(const ExchangePtr& exchange) {
  Site& site = *exchange->site;
  ALLOT_ASSIGN(const Json body, parse_body(exchange->request.body, {"link"}));
  ALLOT_ASSIGN(const std::string secret, text_field(body, "link"));
  std::optional<Credential> session = site.credentials.take_link(secret, site.clock());
  if (!session) {
    exchange->refuse(401,
                     fail("this link has been used, is over {} minutes old, or is wrong; `allot web` gives another",
                          kLinkTime.count() / 60));
    return {};
  }
  session->kind = CredentialKind::session;
  session->made = site.clock();
  session->expires = session->made + site.session_time;
  site.credentials.issue(*std::move(session), [exchange](const Result<IssuedCredential>& issued) {
    issued ? send_issued(*exchange, *issued) : exchange->refuse(503, issued.error());
  });
  return {};
}

Status send_session(const ExchangePtr& exchange) {
  constexpr std::array kProofs = {"none", "pool_token", "session", "token", "proxy"};
  const Visitor& visitor = exchange->visitor;
  const Policy& policy = exchange->site->pool.policy();
  const AdminLevel level = config::admin_level(policy, visitor.caller);
  Json fields;
  fields["user"] = visitor.caller.user;
  fields["by"] = kProofs.at(static_cast<size_t>(visitor.proof));
  fields["level"] = level == AdminLevel::administer ? "admin" : level == AdminLevel::none ? "user" : "operator";
  fields["id"] = visitor.credential ? visitor.credential->id : "";
  fields["expires"] = date_json(visitor.credential ? visitor.credential->expires : std::nullopt);
  fields["pool"] = policy.settings.cluster_name;
  exchange->send(fields);
  return {};
}

Status end_session(const ExchangePtr& exchange) {
  const std::optional<Credential>& own = exchange->visitor.credential;
  if (!own) return fail("your site's proxy signed you in, so sign out there");
  exchange->ask<CredentialList>(RevokeCredentials{.which = own->id},
                                [exchange](const CredentialList& list) { send_credential_list(*exchange, list); });
  return {};
}

Status send_credentials(const ExchangePtr& exchange) {
  exchange->ask<CredentialList>(ListCredentials{exchange->request.parameter("user")},
                                [exchange](const CredentialList& list) { send_credential_list(*exchange, list); });
  return {};
}

Status make_token(const ExchangePtr& exchange) {
  if (exchange->visitor.proof == Proof::user_token)
    return fail(RefusalCause::access_denied, "a token cannot make another; run `allot web --new-token NAME`");
  ALLOT_ASSIGN(const Json body, parse_body(exchange->request.body, {"name", "lifetime"}));
  MakeWebToken request{.lifetime = kUsualTokenTime};
  ALLOT_ASSIGN(request.name, text_field(body, "name"));
  ALLOT_ASSIGN(const std::string lifetime, text_field(body, "lifetime"));
  if (!lifetime.empty()) {
    const Result<std::optional<Seconds>> time = parse_time_limit(lifetime, BareTime::seconds);
    if (!time) return located("lifetime", time.error());
    request.lifetime = *time;
  }
  exchange->ask<IssuedCredential>(
      request, [exchange](const IssuedCredential& issued) { send_issued(*exchange, issued); }, 400);
  return {};
}

Status revoke_credentials(const ExchangePtr& exchange) {
  ALLOT_ASSIGN(const Json body, parse_body(exchange->request.body, {"which", "user"}));
  RevokeCredentials request;
  ALLOT_ASSIGN(request.user, text_field(body, "user"));
  ALLOT_ASSIGN(request.which, text_field(body, "which"));
  exchange->ask<CredentialList>(
      request, [exchange](const CredentialList& list) { send_credential_list(*exchange, list); }, 404);
  return {};
}

}  // namespace allot::web
