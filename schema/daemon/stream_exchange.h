// Joins tools to the shepherds of their jobs. An agent accepts no connection, so it is asked to dial one for each.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "schema/net/connection.h"
#include "schema/net/event_loop.h"
#include "schema/proto/step.h"

namespace allot {

// Sends a tool's last answer, and hangs up.
void turn_away(const net::ConnectionPtr& tool, Error why);

// A stream is cut soon after its claim has ended, so that no tool waits on a machine that is lost.
class StreamExchange {
 public:
  StreamExchange(net::EventLoop& loop, std::function<bool(ClaimId)> is_live)
      : is_live_(std::move(is_live)), sweeper_(loop) {}

  void await_streams(const net::ConnectionPtr& agent);
  // The caller has checked that the tool may.
  void open(const net::ConnectionPtr& tool, const OpenStream& stream);
  // For an agent that is asked in some other way. Returns the ticket that it is to offer.
  uint64_t expect(const net::ConnectionPtr& tool, const OpenStream& stream);
  void on_offered(const net::ConnectionPtr& agent, uint64_t ticket);

 private:
  struct Stream {
    net::ConnectionPtr tool;
    net::ConnectionPtr agent;  // null until it is offered
    ClaimId claim{};
    std::string machine;
    int stale_sweeps = 0;
  };

  void on_agent_gone(const std::string& machine);
  void sweep();

  std::function<bool(ClaimId)> is_live_;
  std::map<std::string, net::ConnectionPtr> agents_;
  std::map<uint64_t, Stream> streams_;
  uint64_t last_ticket_ = 0;
  net::Timer sweeper_;
};

}  // namespace allot
