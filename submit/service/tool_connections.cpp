#include "submit/service/tool_connections.h"

#include <utility>

#include "schema/proto/queue_calls.h"
#include "schema/wire/answer.h"

namespace allot::submit {
namespace {

// A tool that sends calls faster than it reads their answers is not read from until it has caught up.
constexpr size_t kMostUnanswered = 16;
constexpr size_t kMostUnreadBytes = size_t{1} << 20;
constexpr size_t kMostTethers = 1024;

}  // namespace

void ToolConnections::serve(const net::ConnectionPtr& connection, Caller caller) {
  const auto tool = std::make_shared<Tool>(Tool{connection, std::move(caller)});
  tools_.insert(tool);
  connection->start({.on_frame = [this, tool](std::string_view frame) { on_frame(tool, frame); },
                     .on_closed = [this, tool](const Error&) { forget(tool); },
                     .on_drained =
                         [this, tool] {
                           if (tool->unanswered.size() < kMostUnanswered) tool->connection->resume();
                           for (const CallId id : std::exchange(tool->draining, {})) handlers_.on_reply_taken(id);
                         }});
}

void ToolConnections::on_frame(const ToolPtr& tool, std::string_view frame) {
  // The handler that holds `tool` may be replaced below.
  const ToolPtr held = tool;  // NOLINT(performance-unnecessary-copy-initialization)
  const auto call = wire::decode<Call>(frame);
  if (!call) {
    held->connection->send_message(refuse(fail("the submit daemon was sent a malformed call")));
    held->connection->close_after_sending();
    return forget(held);
  }
  const AgentChannel::Taken taken = channel_.on_call(held->connection, held->caller, *call);
  if (taken == AgentChannel::Taken::connection) forget(held);
  if (taken != AgentChannel::Taken::no) return;

  const CallId id{++last_call_};
  held->unanswered.insert(id);
  callers_.emplace(id, held);
  const bool waits = call->method == WaitForJobs::kMessageName;
  held->waits = held->waits || waits;
  if ((waits || call->method == Submit::kMessageName) && held->tethers.size() < kMostTethers)
    held->tethers.push_back(id);
  if (held->unanswered.size() >= kMostUnanswered || held->connection->queued_bytes() > kMostUnreadBytes) {
    held->connection->pause();
  }
  handlers_.on_call(id, held->caller, *call);
}

void ToolConnections::reply(CallId id, const Answer& answer) {
  const auto found = callers_.find(id);
  if (found == callers_.end()) return;
  Tool& tool = *found->second;
  tool.connection->send_message(answer);
  if (answer.more) {
    tool.draining.push_back(id);
  } else {
    tool.unanswered.erase(id);
    callers_.erase(found);
  }
}

void ToolConnections::forget(const ToolPtr& tool) {
  std::set<CallId> ids = std::exchange(tool->unanswered, {});
  ids.insert(tool->tethers.begin(), tool->tethers.end());
  tool->tethers.clear();
  for (const CallId id : ids) {
    callers_.erase(id);
    handlers_.on_caller_gone(id);
  }
  tools_.erase(tool);
}

void ToolConnections::abandon_calls(const Error& why) {
  for (const ToolPtr& tool : std::set<ToolPtr>(tools_)) {
    if (tool->waits) {
      tool->connection->close_after_sending();
      forget(tool);
    }
    for (const CallId id : std::set<CallId>(tool->unanswered)) reply(id, refuse(why));
  }
}

}  // namespace allot::submit
