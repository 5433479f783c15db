#include "startd_agent/service/relay.h"

#include <algorithm>

#include "schema/jobs/job_variables.h"
#include "schema/net/splice.h"
#include "schema/wire/answer.h"

namespace allot::agent {
namespace {

constexpr Millis kShortestRedial{50};
constexpr Millis kLongestRedial{3000};

void refuse_and_close(const net::ConnectionPtr& tool, Error why) {
  tool->send_message(refuse(std::move(why)));
  tool->close_after_sending();
}

template <class Request>
std::optional<Request> request_in(const Call& call) {
  return call.method == Request::kMessageName ? wire::decode<Request>(call.body) : std::nullopt;
}

}  // namespace

Relay::Submitter& Relay::submitter_named(const std::string& name) {
  const auto found = submitters_.find(name);
  if (found != submitters_.end()) return found->second;
  return submitters_.emplace(name, Submitter{net::Timer(daemon_.loop())}).first->second;
}

void Relay::set_address(const std::string& submitter, const std::string& address) {
  Submitter& known = submitter_named(submitter);
  if (address.empty() || std::exchange(known.address, address) == address) return;
  if (known.awaiting) std::exchange(known.awaiting, nullptr)->close();
  if (is_needed_(submitter)) await_streams(submitter);
}

void Relay::dial(const std::string& submitter, Daemon::OnDialled done) {
  const std::string address = submitter_named(submitter).address;
  daemon_.dial_submitter(address, [submitter, address, done = std::move(done)](Result<net::ConnectionPtr> link) {
    if (link && (*link)->peer().name == submitter) {
      (*link)->start({.on_frame = [](std::string_view) {}, .on_closed = [](const Error&) {}});
      return done(std::move(link));
    }
    if (link) (*link)->close();
    done(Error{fmt::format("cannot reach the submit daemon {} at {}: {}", submitter, address,
                           link ? "another answers there" : link.error().message),
               true});
  });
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
  known.awaiting = nullptr;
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
    if (order && order->claim.submitter != submitter) return refuse_and_close(*link, fail("the job is not yours"));
    join_to_shepherd(*link, wanted.stream);
  });
}

void Relay::join_to_shepherd(const net::ConnectionPtr& connection, const OpenStream& stream) {
  const Result<net::ConnectionPtr> shepherd = shepherds_.open_stream(stream);
  if (!shepherd) return refuse_and_close(connection, shepherd.error());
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
  if (const auto stream = request_in<OpenStream>(call)) {
    const bool here = stream->machine == daemon_.name() && may_act_for(shepherds_.tenant(stream->claim));
    if (here) return join_to_shepherd(tool, *stream);
  }
  const std::optional<Shepherds::Tenant> tenant = shepherds_.tenant_of_process(tool->peer().process_id, caller.uid);
  std::optional<Order> order = tenant && may_act_for(tenant) ? shepherds_.order_of(tenant->claim) : std::nullopt;
  if (!order) {
    return refuse_and_close(tool, fail("{} has an agent but no submit daemon, so only jobs that run here can call the "
                                       "pool; use a machine that has one",
                                       daemon_.name()));
  }
  if (const auto locate = request_in<LocateJob>(call); locate && locate->job == order->claim.job) {
    return tool->send_message(make_answer(JobPlace{order->claim, allocation_variables(order->launch.environment)}));
  }
  relay_calls(tool, order->claim, std::string(frame));
}

void Relay::relay_calls(const net::ConnectionPtr& tool, const Claim& claim, std::string first_call) {
  tool->pause();
  dial(claim.submitter, [tool, id = claim.id, call = std::move(first_call)](Result<net::ConnectionPtr> link) {
    if (!link) return refuse_and_close(tool, link.error());
    (*link)->send_message(ChannelOpening{RelayCalls{id}});
    (*link)->send(call);
    net::splice(tool, *link);
  });
}

}  // namespace allot::agent
