#include "submit/channel/agent_channel.h"

#include <algorithm>
#include <map>

#include "schema/base/text.h"
#include "schema/daemon/caller_lookup.h"
#include "schema/daemon/queue_link.h"
#include "schema/daemon/stream_exchange.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_variables.h"
#include "schema/posix/users.h"
#include "schema/proto/channel.h"
#include "schema/proto/pool_calls.h"
#include "schema/proto/queue_calls.h"
#include "schema/wire/answer.h"
#include "submit/channel/transfer_link.h"

namespace allot::submit {
namespace {

constexpr size_t kTransfersOfOneUser = 8;

bool has_part_on(const Claim& claim, const std::string& machine) {
  return std::any_of(claim.parts.begin(), claim.parts.end(), [&](auto& part) { return part.machine == machine; });
}

Status check_owner(const LiveAttempt& attempt, const Caller& caller) {
  if (attempt.launch.uid == caller.uid) return {};
  return fail("job {} belongs to {}", to_string(attempt.claim.job), attempt.launch.user);
}

// Refuses what only a known user may do.
Status check_caller(const Caller& caller, const Call& call) {
  if (caller.uid != kUnknownUid) return {};
  const auto is_named = [&](std::string_view start) { return call.method.starts_with(start); };
  if (!caller.guest) {
    if (call.method != Submit::kMessageName && call.method != ReserveCluster::kMessageName) return {};
    return fail("{}, which keeps the queue, knows no user {}; users need the same names on every machine",
                posix::host_name(), printable(caller.user));
  }
  if (is_named("List") || is_named("Get") || is_named("Explain") || is_named("WaitFor")) return {};
  if (call.method == ActOnMachines::kMessageName) return {};
  return fail("{} who has no job there may only look at the pool; do this on a login node", caller.user);
}

}  // namespace

class AgentChannel::State {
 public:
  State(net::EventLoop& loop, CallRouter& router, Queue queue)
      : loop_(loop),
        router_(router),
        queue_(std::move(queue)),
        streams_(loop, [this](ClaimId claim) { return is_live(claim); }),
        callers_(loop),
        names_(loop, 1),
        transfers_(loop, kTransfersOfOneUser) {}

  void on_opening(const net::ConnectionPtr& agent, std::string_view frame) {
    const ChannelOpening opening = wire::decode<ChannelOpening>(frame).value_or(ChannelOpening{});
    if (agent->peer().role != Role::agent) {
      const auto* acting = std::get_if<ActFor>(&opening.purpose);
      acting != nullptr ? act_for_user(agent, acting->caller) : agent->close();
    } else if (std::holds_alternative<AwaitStreams>(opening.purpose)) {
      streams_.await_streams(agent);
    } else if (const auto* offered = std::get_if<StreamOffered>(&opening.purpose)) {
      streams_.on_offered(agent, offered->ticket);
    } else if (const auto* relay = std::get_if<RelayCalls>(&opening.purpose)) {
      const std::string root_of = relay->by_root ? agent->peer().name : "";
      relay->claim == ClaimId{} ? relay_guest(agent, root_of) : relay_calls(agent, relay->claim, root_of);
    } else {
      agent->close();
    }
  }

  Taken on_call(const net::ConnectionPtr& tool, const Caller& caller, const Call& call) {
    if (const auto relay = caller.relayed ? relays_.find(tool) : relays_.end(); relay != relays_.end()) {
      const ClaimId claim = relay->second;
      std::optional<LiveAttempt> attempt = queue_.find_claim(claim);
      if (!attempt) {
        turn_away(tool, fail("the job that this call comes from is no longer running"));
        return Taken::connection;
      }
      if (is_transfer_call(call)) {
        serve_transfer(loop_, transfers_, tool, *std::move(attempt), call, [this, claim] { return is_live(claim); });
        return Taken::connection;
      }
    }
    if (const Status allowed = check_caller(caller, call); !allowed) {
      tool->send_message(refuse(allowed.error()));
      return Taken::answered;
    }
    if (call.method != LocateJob::kMessageName && call.method != OpenStream::kMessageName) return Taken::no;
    if (router_.is_for_others(call)) {
      if (call.method == LocateJob::kMessageName) return Taken::no;
      router_.hand_over(tool, caller, call);
      return Taken::connection;
    }
    if (call.method == LocateJob::kMessageName) {
      const Result<JobPlace> place = locate(caller, wire::decode<LocateJob>(call.body).value_or(LocateJob{}).job);
      tool->send_message(place ? make_answer(*place) : refuse(place.error()));
      return Taken::answered;
    }
    if (Status opened = open_stream(tool, caller, call); !opened) turn_away(tool, opened.error());
    return Taken::connection;
  }

 private:
  bool is_live(ClaimId claim) const { return queue_.find_claim(claim).has_value(); }

  void relay_guest(const net::ConnectionPtr& agent, const std::string& root_of) {
    queue_.on_tool(agent, {.user = "a user of " + agent->peer().name,
                           .uid = kUnknownUid,
                           .gid = kUnknownUid,
                           .relayed = true,
                           .guest = true,
                           .root_of = root_of});
  }

  // Users have the same names on every machine, and mostly the same numbers, which are quicker to look up.
  void act_for_user(const net::ConnectionPtr& link, const Caller& told) {
    if (told.guest) return queue_.on_tool(link, told);
    link->pause();
    if (told.uid == kUnknownUid) return find_by_name(link, told);
    callers_.find(told.uid, told.gid, [this, link, told](const Result<Caller>& found) {
      found && found->user != told.user ? find_by_name(link, told) : serve_user(link, told, found);
    });
  }

  void find_by_name(const net::ConnectionPtr& link, const Caller& told) {
    const auto found = std::make_shared<Caller>(Caller{.user = told.user, .uid = kUnknownUid, .gid = kUnknownUid});
    names_.add(
        static_cast<uint32_t>(std::hash<std::string>()(told.user)),
        [found] {
          if (const Result<posix::User> user = posix::find_user(found->user))
            *found = look_up_caller(user->uid, user->gid);
        },
        [this, link, told, found] { serve_user(link, told, *found); });
  }

  void serve_user(const net::ConnectionPtr& link, const Caller& told, Result<Caller> found) {
    if (!link->is_open()) return;
    link->resume();
    if (!found) return turn_away(link, found.error());
    found->owner = !told.relayed && (found->owner || told.owner);
    found->relayed = told.relayed;
    queue_.on_tool(link, *std::move(found));
  }

  void relay_calls(const net::ConnectionPtr& agent, ClaimId claim, const std::string& root_of) {
    const std::optional<LiveAttempt> attempt = queue_.find_claim(claim);
    if (!attempt || !has_part_on(attempt->claim, agent->peer().name)) {
      return turn_away(agent, fail("the job that this call comes from is not running on {}", agent->peer().name));
    }
    if (relays_.size() >= 2 * relays_after_pruning_) {
      std::erase_if(relays_, [](const auto& entry) { return entry.first.expired(); });
      relays_after_pruning_ = relays_.size() + 1;
    }
    relays_.emplace(agent, claim);
    const Launch& launch = attempt->launch;
    agent->pause();
    callers_.find(launch.uid, launch.gid, [this, agent, root_of, user = launch.user](const Result<Caller>& found) {
      if (!agent->is_open()) return;
      agent->resume();
      if (!found) return turn_away(agent, found.error());
      Caller caller{.user = user, .uid = found->uid, .gid = found->gid, .relayed = true, .root_of = root_of};
      caller.groups = found->groups;
      queue_.on_tool(agent, std::move(caller));
    });
  }

  Result<JobPlace> locate(const Caller& caller, JobId job) const {
    std::optional<LiveAttempt> attempt = queue_.find_job(job);
    if (!attempt) return fail("job {} is not running", to_string(job));
    ALLOT_TRY(check_owner(*attempt, caller));
    return JobPlace{std::move(attempt->claim), allocation_variables(attempt->launch.environment)};
  }

  Status open_stream(const net::ConnectionPtr& tool, const Caller& caller, const Call& call) {
    const OpenStream stream = wire::decode<OpenStream>(call.body).value_or(OpenStream{});
    const std::optional<LiveAttempt> attempt = queue_.find_claim(stream.claim);
    if (!attempt) return fail("the job is no longer running");
    ALLOT_TRY(check_owner(*attempt, caller));
    if (!has_part_on(attempt->claim, stream.machine)) {
      return fail("job {} does not run on {}", to_string(attempt->claim.job), printable(stream.machine));
    }
    streams_.open(tool, stream);
    return {};
  }

  net::EventLoop& loop_;
  CallRouter& router_;
  Queue queue_;
  StreamExchange streams_;
  CallerLookup callers_;
  net::UserWork names_;
  net::UserWork transfers_;
  std::map<std::weak_ptr<net::Connection>, ClaimId, std::owner_less<>> relays_;
  size_t relays_after_pruning_ = 1;
};

AgentChannel::AgentChannel(net::EventLoop& loop, CallRouter& router, Queue queue)
    : state_(std::make_unique<State>(loop, router, std::move(queue))) {}

AgentChannel::~AgentChannel() = default;

void AgentChannel::on_agent(const net::ConnectionPtr& connection) {
  connection->start({.on_frame = [this, connection](std::string_view frame) { state_->on_opening(connection, frame); },
                     .on_closed = [](const Error&) {}});
}

AgentChannel::Taken AgentChannel::on_call(const net::ConnectionPtr& tool, const Caller& caller, const Call& call) {
  return state_->on_call(tool, caller, call);
}

}  // namespace allot::submit
