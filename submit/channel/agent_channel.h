// A submit daemon's side of its connections from other daemons: relayed calls, jobs' streams and file transfer.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "schema/net/connection.h"
#include "schema/net/event_loop.h"
#include "schema/proto/call.h"
#include "submit/channel/call_router.h"
#include "submit/channel/live_attempt.h"

namespace allot::submit {

// An agent reaches only the claims that it holds, with the rights of their users, and never an admin's. Any
// other daemon of the pool may act for any user.
class AgentChannel {
 public:
  struct Queue {
    std::function<std::optional<LiveAttempt>(ClaimId)> find_claim;
    std::function<std::optional<LiveAttempt>(JobId)> find_job;
    // To be served as a connection from Daemon::listen_for_tools is.
    std::function<void(net::ConnectionPtr, Caller)> on_tool;
  };

  AgentChannel(net::EventLoop& loop, CallRouter& router, Queue queue);
  ~AgentChannel();

  // For Daemon::listen_for_peers.
  void on_agent(const net::ConnectionPtr& connection);

  enum class Taken {
    no,          // the service is to answer the call
    answered,    // the channel has sent the answer
    connection,  // the channel has started the connection anew or closed it: the service is to forget it
  };
  // To be shown every call of every tool first.
  Taken on_call(const net::ConnectionPtr& tool, const Caller& caller, const Call& call);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace allot::submit
