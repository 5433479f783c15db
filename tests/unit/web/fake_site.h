// A web server with no sockets, in front of a pool whose answers a test gives.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "negotiator/web/routes.h"
#include "negotiator/web/sign_in.h"
#include "schema/base/clock.h"
#include "schema/proto/pool_calls.h"

namespace allot::web {

struct FakeSite {
  struct Asked {
    std::string submitter;
    Caller caller;
    Call call;
  };

  // By "METHOD", or by "METHOD@SUBMITTER". Any other call has an empty answer.
  std::map<std::string, Answer, std::less<>> answers = {
      {"GetHealth", make_answer(PoolHealth{.granting = true, .submitters = {"a"}})}};
  std::vector<Asked> asked;
  std::map<std::string, std::string> stored;
  bool disk_is_full = false;
  Policy policy;
  WallTime now = from_unix_seconds(1000);
  std::shared_ptr<Site> site = start();

  // As a negotiator does, from what is stored.
  std::shared_ptr<Site> start() {
    const auto ask = [this](const std::string& submitter, const Caller& caller, const Call& call, const Reply& reply) {
      asked.push_back({submitter, caller, call});
      if (answer_access_call(*site, submitter, caller, call, reply)) return;
      const auto own = answers.find(call.method + "@" + submitter);
      reply(own == answers.end() ? answers[call.method] : own->second);
    };
    const auto store = [this](const std::string& key, const std::optional<std::string>& value, const auto& done) {
      if (disk_is_full) return done(fail("the disk is full"));
      value ? (void)stored.insert_or_assign(key, *value) : (void)stored.erase(key);
      done(Status{});
    };
    auto made = std::make_shared<Site>(
        Site{{ask, ask, [this]() -> const Policy& { return policy; }, store}, [this] { return now; }});
    made->address = "http://localhost/";
    made->token = "sesame";
    made->session_time = Seconds{3600};
    for (const auto& [key, value] : stored) made->credentials.restore(key, value).value();
    return made;
  }

  HttpResponse send(std::string_view method, std::string_view target, const std::string& secret,
                    std::string body = "{}") const {
    HttpRequest request = parse_target(target).value();
    request.method = method;
    request.headers = {
        {"Host", "localhost:80"}, {"Authorization", "Bearer " + secret}, {"Content-Type", "application/json"}};
    request.body = std::move(body);
    std::optional<HttpResponse> first;
    serve(site, request, [&](HttpResponse response) { first = first.value_or(std::move(response)); });
    return first.value_or(HttpResponse{0});
  }
  HttpResponse get(std::string_view target, const std::string& secret = "sesame") const {
    return send("GET", target, secret);
  }
  Json json(std::string_view target, const std::string& secret = "sesame") const {
    return Json::parse(get(target, secret).body);
  }

  // What `allot web` does. It gives the secret, or else the refusal.
  template <class Request>
  std::string issue(const Caller& caller, const Request& request) const {
    std::string secret;
    answer_access_call(*site, "a", caller, make_call(request), [&](const Answer& answer) {
      const Result<IssuedCredential> issued = read_answer<IssuedCredential>(answer);
      secret = issued ? issued->secret.substr(issued->secret.find('=') + 1) : issued.error().message;
    });
    return secret;
  }
};

}  // namespace allot::web
