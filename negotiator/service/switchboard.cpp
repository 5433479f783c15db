#include "negotiator/service/switchboard.h"

#include <algorithm>
#include <utility>

#include "schema/base/text.h"
#include "schema/daemon/log.h"
#include "schema/daemon/queue_link.h"
#include "schema/jobs/queue_directory.h"
#include "schema/proto/agent_link.h"
#include "schema/wire/answer.h"

namespace allot::negotiator {

Switchboard::Switchboard(Daemon& daemon, FindAgent find_agent)
    : daemon_(daemon), find_agent_(std::move(find_agent)), streams_(daemon.loop(), [](ClaimId) { return true; }) {}

void Switchboard::set_directory(QueueDirectory directory) {
  directory_ = std::move(directory);
  for (const net::ConnectionPtr& link : login_nodes_) link->send_message(directory_);
}

void Switchboard::on_login_node(const net::ConnectionPtr& link) {
  log::info("login node {} connected", link->peer().name);
  login_nodes_.insert(link);
  link->start(
      {.on_frame = [](std::string_view) {}, .on_closed = [this, link](const Error&) { login_nodes_.erase(link); }});
  link->send_message(directory_);
}

void Switchboard::on_stream(const net::ConnectionPtr& agent) {
  agent->start(
      {.on_frame = [this, agent](std::string_view frame) { on_stream_opening(net::ConnectionPtr(agent), frame); },
       .on_closed = [](const Error&) {}});
}

void Switchboard::on_stream_opening(const net::ConnectionPtr& agent, std::string_view frame) {
  const ChannelOpening opening = wire::decode<ChannelOpening>(frame).value_or(ChannelOpening{});
  if (const auto* offered = std::get_if<StreamOffered>(&opening.purpose))
    return streams_.on_offered(agent, offered->ticket);
  const auto* stream = std::get_if<OpenStream>(&opening.purpose);
  if (stream == nullptr) return agent->close();
  const net::ConnectionPtr other = find_agent_(stream->machine);
  if (!other) return turn_away(agent, {fmt::format("the agent on {} is away", printable(stream->machine)), true});
  other->send_message(ToAgent{StreamWanted{streams_.expect(agent, *stream), *stream, agent->peer().name}});
}

void Switchboard::ask_as(const Caller& caller, const Call& call, std::function<void(const Answer&)> reply) {
  const QueueEntry* queue = call.queue.empty() ? home_queue(directory_) : find_queue(directory_, call.queue);
  // Any submit daemon can pass on a call about the whole pool.
  if (queue != nullptr && !queue->connected && call.queue.empty() && call.whole_pool) {
    const auto other =
        std::ranges::find_if(directory_.queues, [](auto& one) { return one.connected && one.registered; });
    if (other != directory_.queues.end()) queue = &*other;
  }
  if (queue == nullptr) return reply(refuse(fail("the pool has no submit daemon {}", printable(call.queue))));
  call_for(daemon_, *queue, caller, call, std::move(reply));
}

}  // namespace allot::negotiator
