#include "schema/daemon/stream_exchange.h"

#include "schema/net/splice.h"
#include "schema/proto/channel.h"
#include "schema/wire/answer.h"

namespace allot {
namespace {

constexpr Seconds kSweepInterval{2};
constexpr int kSweepsOfPatience = 3;

Error agent_is_away(const std::string& machine) {
  return {fmt::format("the agent on {} does not answer", machine), true};
}

}  // namespace

void turn_away(const net::ConnectionPtr& tool, Error why) {
  tool->send_message(refuse(std::move(why)));
  tool->close_after_sending();
}

void StreamExchange::await_streams(const net::ConnectionPtr& agent) {
  const std::string machine = agent->peer().name;
  on_agent_gone(machine);
  agents_[machine] = agent;
  agent->start(
      {.on_frame = [](std::string_view) {}, .on_closed = [this, machine](const Error&) { on_agent_gone(machine); }});
}

void StreamExchange::on_agent_gone(const std::string& machine) {
  const auto node = agents_.extract(machine);
  if (node.empty()) return;
  node.mapped()->close();
  for (const auto& [ticket, stream] : streams_) {
    if (stream.machine == machine && !stream.agent) turn_away(stream.tool, agent_is_away(machine));
  }
}

void StreamExchange::open(const net::ConnectionPtr& tool, const OpenStream& stream) {
  const auto agent = agents_.find(stream.machine);
  if (agent == agents_.end()) return turn_away(tool, agent_is_away(stream.machine));
  agent->second->send_message(StreamWanted{expect(tool, stream), stream});
}

uint64_t StreamExchange::expect(const net::ConnectionPtr& tool, const OpenStream& stream) {
  tool->start({.on_frame = [](std::string_view) {}, .on_closed = [](const Error&) {}});
  tool->pause();
  streams_.emplace(++last_ticket_, Stream{.tool = tool, .claim = stream.claim, .machine = stream.machine});
  if (!sweeper_.running()) sweeper_.start(kSweepInterval, [this] { sweep(); });
  return last_ticket_;
}

void StreamExchange::on_offered(const net::ConnectionPtr& agent, uint64_t ticket) {
  const auto found = streams_.find(ticket);
  if (found == streams_.end() || found->second.agent || found->second.machine != agent->peer().name) {
    return agent->close();
  }
  found->second.agent = agent;
  found->second.stale_sweeps = 0;
  net::splice(found->second.tool, agent);
}

void StreamExchange::sweep() {
  for (auto& [ticket, stream] : streams_) {
    if ((stream.agent && is_live_(stream.claim)) || ++stream.stale_sweeps < kSweepsOfPatience) continue;
    if (stream.agent) stream.agent->close();
    turn_away(stream.tool, agent_is_away(stream.machine));
  }
  std::erase_if(streams_, [](const auto& entry) { return !entry.second.tool->is_open(); });
  if (!streams_.empty()) sweeper_.start(kSweepInterval, [this] { sweep(); });
}

}  // namespace allot
