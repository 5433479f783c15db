// The connections from tools, and which call came on which.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "schema/net/connection.h"
#include "schema/proto/call.h"
#include "submit/channel/agent_channel.h"

namespace allot::submit {

class ToolConnections {
 public:
  struct Handlers {
    std::function<void(CallId, const Caller&, const Call&)> on_call;
    std::function<void(CallId)> on_reply_taken;
    std::function<void(CallId)> on_caller_gone;
  };

  ToolConnections(AgentChannel& channel, Handlers handlers) : channel_(channel), handlers_(std::move(handlers)) {}

  void serve(const net::ConnectionPtr& connection, Caller caller);
  // Does nothing if the tool has gone.
  void reply(CallId id, const Answer& answer);
  // The core has been replaced. Unanswered calls are refused, and tools that wait for a job must connect again.
  void abandon_calls(const Error& why);

 private:
  struct Tool {
    net::ConnectionPtr connection;
    Caller caller;
    std::set<CallId> unanswered;
    std::vector<CallId> tethers;   // calls that may keep an attached job alive
    std::vector<CallId> draining;  // their last reply said `more`, and is not yet written
    bool waits = false;
  };
  using ToolPtr = std::shared_ptr<Tool>;

  void on_frame(const ToolPtr& tool, std::string_view frame);
  void forget(const ToolPtr& tool);

  AgentChannel& channel_;
  Handlers handlers_;
  std::set<ToolPtr> tools_;
  std::map<CallId, ToolPtr> callers_;
  uint64_t last_call_ = 0;
};

}  // namespace allot::submit
