#include "startd_agent/service/relay.h"

#include <algorithm>

#include <unistd.h>

#include "schema/daemon/queue_link.h"
#include "schema/daemon/stream_exchange.h"
#include "schema/jobs/job_variables.h"
#include "schema/net/splice.h"
#include "schema/wire/answer.h"

namespace allot::agent {
namespace {

constexpr Millis kShortestRedial{50};
constexpr Millis kLongestRedial{3000};

template <class Request>
std::optional<Request> request_in(const Call& call) {
  return call.method == Request::kMessageName ? wire::decode<Request>(call.body) : std::nullopt;
}

void pass_tool_on(const net::ConnectionPtr& tool, const net::ConnectionPtr& link, RelayCalls opening,
                  std::string_view first_call) {
  link->send_message(ChannelOpening{opening});
  link->send(first_call);
  net::splice(tool, link);
}

bool names_job_of(JobId job, const Order& order) {
  return job == order.claim.job || (order.launch.task_id > 0 && job == JobId{order.launch.task_id, 0});
}

}  // namespace

Relay::Submitter& Relay::submitter_named(const std::string& name) {
  const auto found = submitters_.find(name);
  if (found != submitters_.end()) return found->second;
  return submitters_.emplace(name, Submitter{net::Timer(daemon_.loop())}).first->second;
}

void Relay::set_address(const std::string& submitter, const std::string& address) {
  Submitter& known = submitter_named(submitter);
  if (address.empty() || known.links.address() == address) return;
  if (known.awaiting) std::exchange(known.awaiting, nullptr)->close();
  known.links.set_address(address);
  if (is_needed_(submitter)) await_streams(submitter);
}

void Relay::dial(const std::string& submitter, Daemon::OnDialled done) {
  const auto dial_at = [this, submitter](const std::string& address, Daemon::OnDialled dialled) {
    dial_queue(daemon_, submitter, address, std::move(dialled));
  };
  submitter_named(submitter).links.open(dial_at, std::move(done));
}

void Relay::await_streams(const std::string& submitter) {
  Submitter& known = submitter_named(submitter);
  if (known.awaiting || std::exchange(known.dialling, true)) return;
  dial(submitter, [this, submitter, &known](Result<net::ConnectionPtr> link) {
    known.dialling = false;
    if (!link) return await_again(submitter);
    known.awaiting = *link;
    known.pause = {};
    known.awaiting->start({.on_frame =
                               [this, submitter](std::string_view frame) {
                                 if (const auto wanted = wire::decode<StreamWanted>(frame))
                                   offer_stream(submitter, *wanted);
                               },
                           .on_closed = [this, submitter](const Error&) { await_again(submitter); }});
    known.awaiting->send_message(ChannelOpening{AwaitStreams{}});
  });
}

void Relay::await_again(const std::string& submitter) {
  Submitter& known = submitter_named(submitter);
  if (std::exchange(known.awaiting, nullptr)) cut_streams(known);
  known.pause = std::clamp(known.pause * 2, kShortestRedial, kLongestRedial);
  known.retry.start(known.pause, [this, submitter] {
    if (is_needed_(submitter)) await_streams(submitter);
  });
}

void Relay::offer_stream(const std::string& submitter, const StreamWanted& wanted) {
  dial(submitter, [this, submitter, wanted](Result<net::ConnectionPtr> link) {
    if (!link) return;
    (*link)->send_message(ChannelOpening{StreamOffered{wanted.ticket}});
    const std::optional<Order> order = shepherds_.order_of(wanted.stream.claim);
    if (order && order->claim.submitter != submitter) return turn_away(*link, fail("the job is not yours"));
    join_to_shepherd(*link, wanted.stream);
  });
}

void Relay::join_to_shepherd(const net::ConnectionPtr& connection, const OpenStream& stream) {
  const Result<net::ConnectionPtr> shepherd = shepherds_.open_stream(stream);
  if (!shepherd) return turn_away(connection, shepherd.error());
  net::splice(connection, *shepherd);
}

void Relay::on_tool(const net::ConnectionPtr& tool, const Caller& caller) {
  tool->start({.on_frame = [this, tool, caller](std::string_view frame) { on_call(tool, caller, frame); },
               .on_closed = [](const Error&) {}});
}

void Relay::on_call(const net::ConnectionPtr& tool, const Caller& caller, std::string_view frame) {
  const Call call = wire::decode<Call>(frame).value_or(Call{});
  if (const auto answer = daemon_.answer(call)) return tool->send_message(*answer);
  const auto may_act_for = [&](const std::optional<Shepherds::Tenant>& tenant) {
    return tenant && (tenant->uid == caller.uid || caller.owner);
  };
  if (const auto stream = request_in<OpenStream>(call); stream && may_act_for(shepherds_.tenant(stream->claim))) {
    if (stream->machine == daemon_.name()) return join_to_shepherd(tool, *stream);
    if (const auto order = shepherds_.order_of(stream->claim)) return relay_stream(tool, order->claim, *stream);
  }
  const std::optional<Shepherds::Tenant> tenant = shepherds_.tenant_of_process(tool->peer().process_id, caller.uid);
  std::optional<Order> order = tenant && may_act_for(tenant) ? shepherds_.order_of(tenant->claim) : std::nullopt;
  if (!order) return relay_guest(tool, caller, std::string(frame));
  if (const auto locate = request_in<LocateJob>(call); locate && names_job_of(locate->job, *order)) {
    return tool->send_message(make_answer(JobPlace{order->claim, allocation_variables(order->launch.environment)}));
  }
  // Root's own job is a job like any other. A prolog or a health check is the machine's root.
  const bool by_root = caller.owner && !(tenant->within && tenant->uid == caller.uid);
  relay_calls(tool, order->claim.submitter, {order->claim.id, by_root}, std::string(frame));
}

void Relay::relay_guest(const net::ConnectionPtr& tool, const Caller& caller, std::string first_call) {
  // A pilot's machine has users who are nothing to the pool.
  if (!caller.owner && ::geteuid() != 0)
    return turn_away(tool, fail("the agent on {} serves only its owner and the jobs that it runs", daemon_.name()));
  if (home_.empty())
    return turn_away(tool, {fmt::format("the agent on {} has not yet heard of a submit daemon", daemon_.name()), true});
  relay_calls(tool, home_, {.by_root = caller.owner}, std::move(first_call));
}

void Relay::relay_calls(const net::ConnectionPtr& tool, const std::string& submitter, RelayCalls opening,
                        std::string first_call) {
  tool->pause();
  dial(submitter, [tool, opening, call = std::move(first_call)](Result<net::ConnectionPtr> link) {
    if (!link) return turn_away(tool, link.error());
    pass_tool_on(tool, *link, opening, call);
  });
}

void Relay::relay_stream(const net::ConnectionPtr& tool, const Claim& claim, const OpenStream& stream) {
  // Dialling a host that is dead takes long to fail.
  Submitter& known = submitter_named(claim.submitter);
  if (!known.awaiting && known.pause > Millis{0}) return stream_through_negotiator(tool, stream);
  tool->pause();
  dial(claim.submitter, [this, tool, stream, &known](Result<net::ConnectionPtr> link) {
    if (!link) return stream_through_negotiator(tool, stream);
    std::erase_if(known.streams, [](const auto& weak) { return weak.expired(); });
    known.streams.push_back(*link);
    pass_tool_on(tool, *link, {stream.claim}, wire::encode(make_call(stream)));
  });
}

// A host that has vanished closes nothing, and a link with unsent output is given up only after many minutes. Each srun
// opens its streams again.
void Relay::cut_streams(Submitter& submitter) {
  for (const auto& weak : std::exchange(submitter.streams, {})) {
    if (const net::ConnectionPtr link = weak.lock()) link->sever(fail("the submit daemon is away"));
  }
}

void Relay::stream_through_negotiator(const net::ConnectionPtr& tool, const OpenStream& stream) {
  tool->pause();
  daemon_.dial_stream([tool, stream](Result<net::ConnectionPtr> link) {
    if (!link) return turn_away(tool, link.error());
    (*link)->send_message(ChannelOpening{stream});
    net::splice(tool, *link);
  });
}

void Relay::offer_to_negotiator(const StreamWanted& wanted) {
  daemon_.dial_stream([this, wanted](Result<net::ConnectionPtr> link) {
    if (!link) return;
    (*link)->start({.on_frame = [](std::string_view) {}, .on_closed = [](const Error&) {}});
    (*link)->send_message(ChannelOpening{StreamOffered{wanted.ticket}});
    const std::optional<Order> order = shepherds_.order_of(wanted.stream.claim);
    if (order && std::ranges::count(order->claim.parts, wanted.asked_by, &ClaimPart::machine) == 0)
      return turn_away(*link, fail("the job does not run on {}", wanted.asked_by));
    if (!order) return turn_away(*link, {fmt::format("the job is not running on {}", daemon_.name()), true});
    join_to_shepherd(*link, wanted.stream);
  });
}

}  // namespace allot::agent
