// One request until it is answered, and what every route needs to answer it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "negotiator/web/ask.h"
#include "negotiator/web/credentials.h"
#include "negotiator/web/http.h"
#include "negotiator/web/json.h"
#include "schema/wire/answer.h"

namespace allot::web {

struct Site {
  PoolAccess pool;
  std::function<WallTime()> clock;
  // Looks up a name that the proxy vouches for.
  std::function<void(const std::string& name, std::function<void(Result<Caller>)> found)> find_user;
  Credentials credentials{pool.store};
  std::string address;  // of the page; empty while it is off
  std::string token;
  std::vector<std::string> host_names;
  std::string proxy_header;
  std::string proxy_secret;
  Seconds session_time{};

  struct Kept {
    std::string body;
    WallTime made{};
    WallTime until{};
  };
  Kept summary;
};

enum class Proof { none, pool_token, session, user_token, proxy };

struct Visitor {
  Proof proof = Proof::none;
  Caller caller = {.uid = UINT32_MAX, .gid = UINT32_MAX, .relayed = true};
  std::optional<Credential> credential;

  bool is_user() const { return proof != Proof::none && proof != Proof::pool_token; }
};

class Exchange;
using ExchangePtr = std::shared_ptr<Exchange>;

// Every call that it makes is made as its visitor.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(std::shared_ptr<Site> site, HttpRequest request, Visitor visitor, Respond respond)
      : site(std::move(site)), request(std::move(request)), visitor(std::move(visitor)), respond(std::move(respond)) {}

  void send(const Json& document, unsigned status = 200) const {
    respond({.status = status, .body = as_text(document)});
  }
  // `status` is for an error that is neither "not now" nor a denial.
  void refuse(unsigned status, const Error& error) const;

  // Asks the negotiator, and calls `then` unless that refuses, which ends the exchange.
  template <class Wanted, class Request>
  void ask(const Request& call, std::function<void(Wanted)> then, unsigned refused = 503) {
    site->pool.ask("", visitor.caller, make_call(call), reading<Wanted>(std::move(then), refused));
  }

  // The same for PoolAccess::act.
  template <class Wanted, class Request>
  void act(const std::string& submitter, const Request& call, std::function<void(Wanted)> then,
           unsigned refused = 400) {
    site->pool.act(submitter, visitor.caller, make_call(call), reading<Wanted>(std::move(then), refused));
  }

  // A parameter that is a whole number, or `otherwise` if it is not given.
  Result<int64_t> number(std::string_view name, int64_t otherwise, int64_t least, int64_t most) const;
  // A parameter that is Unix seconds, or a date as the commands take it.
  Result<std::optional<WallTime>> date(std::string_view name) const;

  const std::shared_ptr<Site> site;
  const HttpRequest request;
  const Visitor visitor;
  const Respond respond;
  std::vector<std::string> warnings;  // of the answers so far

 private:
  template <class Wanted>
  Reply reading(std::function<void(Wanted)> then, unsigned refused) {
    return [self = shared_from_this(), then = std::move(then), refused](const Answer& answer) {
      Result<Wanted> wanted = read_answer<Wanted>(answer);
      self->warnings.insert(self->warnings.end(), answer.warnings.begin(), answer.warnings.end());
      wanted ? then(*std::move(wanted)) : self->refuse(refused, wanted.error());
    };
  }
};

// What answers a route. An error is the request's own fault, and is sent as 400.
using Handler = Status (*)(const ExchangePtr& exchange);

}  // namespace allot::web
