// The web page, the read-only JSON API, /metrics and /healthz.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "schema/net/event_loop.h"
#include "schema/proto/call.h"
#include "schema/proto/settings.h"
#include "schema/result.h"

namespace allot::web {

// Given each answer to a call, on the loop, now or later. The last has no `more`. It is safe to call after the server
// is gone, and a call that is never answered times out.
using Reply = std::function<void(const Answer& answer)>;

// Answers a call as for a user with no rights. With an empty `submitter` it is the negotiator's own: GetHealth,
// ListLimits, ListMachines, ListSlots, ListPoolJobs, ListShares or ListResourcePools. Otherwise it is a ListJobs or an
// ExplainJob for the submit daemon of that name, and is refused if that is away.
using Ask = std::function<void(const std::string& submitter, Call call, Reply reply)>;

// Runs on the loop's thread, and must be destroyed before the loop.
class Server {
 public:
  // `token_file` is made, for its owner alone, if it is missing. Nothing listens until configure().
  Server(net::EventLoop& loop, std::string token_file, Ask ask);
  ~Server();

  // Starts, moves or stops the listener. If that fails, the old one stays.
  Status configure(const NetworkSettings& settings);

  // "http://127.0.0.1:PORT/", or empty while it is off. The page's own address is this with "#token=TOKEN" after it.
  std::string address() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace allot::web
