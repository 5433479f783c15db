// The web page, the JSON API, /metrics and /healthz.
#pragma once

#include <memory>
#include <string>

#include "negotiator/web/ask.h"
#include "schema/base/result.h"
#include "schema/net/event_loop.h"
#include "schema/proto/settings.h"

namespace allot::web {

// Runs on the loop's thread, and must be destroyed before the loop.
class Server {
 public:
  // `token_file` is made, for its owner alone, if it is missing. Nothing listens until configure().
  Server(net::EventLoop& loop, std::string token_file, PoolAccess pool);
  ~Server();

  // For each row that PoolAccess::store has kept.
  Status restore(const std::string& key, std::string_view value);

  // Starts, moves or stops the listener, and reads the token and the certificate again. If that fails, the old ones
  // stay.
  Status configure(const NetworkSettings& settings);

  // "http://127.0.0.1:PORT/", or empty while it is off.
  std::string address() const;

  // Returns whether it is a call about users' links, sessions and tokens, which it then answers now or later.
  bool answer(const std::string& submitter, const Caller& caller, const Call& call, const Reply& reply);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace allot::web
