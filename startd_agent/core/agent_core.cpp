#include "startd_agent/core/agent_core.h"

#include <algorithm>
#include <utility>

#include "schema/resources/claim_change.h"
#include "startd_agent/core/machine_shape.h"

namespace allot::agent {
namespace {

constexpr Millis kShortestBeat{50};
// A snapshot is one message. Results past this follow it, as if their jobs had just ended.
constexpr size_t kMostSnapshotResultBytes = size_t{4} << 20;
// How long a job has to end when the agent shuts down, and how long the agent then waits for the queue to hear of it.
constexpr Seconds kEvictionGrace{5};
constexpr Seconds kSettleWait{3};

ClaimEnded never_started(ClaimId claim, std::string why, Now now) {
  return {claim, {.cause = EndCause::never_started, .detail = std::move(why), .ended = now.wall}};
}

}  // namespace

AgentCore::AgentCore(AgentOptions options, Recovered recovered, Now now)
    : options_(std::move(options)),
      lease_(recovered.lease),
      records_whole_since_(recovered.whole_since),
      idle_since_(now.boot) {
  for (HeldClaim& held : recovered.claims) {
    const ClaimId id = held.claim.id;
    claims_.emplace(id, std::move(held));
  }
  if (options_.retires) retires_ = now.boot + (*options_.retires - now.wall);
}

template <class Message>
void AgentCore::send(Message message) {
  if (connected_ && !exited_) effects_.emplace_back(FromAgent{std::move(message)});
}

void AgentCore::on_connected(Now now) {
  connected_ = true;
  lease_serial_ = 0;
  AgentSnapshot snapshot{.records_revisions = true};
  snapshot.inspects = true;
  if (records_whole_since_) snapshot.whole_for = now.boot - *records_whole_since_;
  std::vector<ClaimEnded> long_results;
  size_t result_bytes = 0;
  for (const auto& [id, held] : claims_) {
    result_bytes += held.outcome ? wire::encode(*held.outcome).size() : 0;
    const bool follows = held.outcome && result_bytes > kMostSnapshotResultBytes;
    snapshot.claims.push_back(follows ? HeldClaim{held.claim, std::nullopt, held.recorded} : held);
    if (follows) long_results.push_back({id, *held.outcome});
  }
  send(std::move(snapshot));
  for (ClaimEnded& result : long_results) send(std::move(result));
  renew(now);
  if (unsent_drain_) send(*std::exchange(unsent_drain_, std::nullopt));
  if (leaving_) send(DrainSelf{*leaving_});
}

void AgentCore::on_disconnected(Now) {
  connected_ = false;
  settings_.reset();
}

void AgentCore::on_message(ToAgent message, Now now) {
  if (exited_) return;
  std::visit([&](auto& body) { handle(std::move(body), now); }, message.body);
}

void AgentCore::handle(Settings settings, Now) {
  if (options_.pilot) leave_to_pilot(settings.shape);
  if (options_.own_settings) settings = with_own_settings(std::move(settings), *options_.own_settings, options_.name);
  settings_ = settings;
  effects_.emplace_back(std::move(settings));
  advertise();
}

void AgentCore::set_gpus(std::vector<Gpu> gpus) {
  if (std::exchange(options_.hardware.gpus, std::move(gpus)) != options_.hardware.gpus) advertise();
}

void AgentCore::advertise() {
  if (!settings_) return;
  Machine machine = shape_machine(options_.name, *settings_, options_.hardware);
  machine.retires = options_.retires;
  if (!options_.only_user.empty()) admit_only(machine, options_.only_user);
  if (machine.address.empty()) machine.address = options_.address;
  send(std::move(machine));
}

void AgentCore::handle(const Lease& lease, Now) {
  beat_ = std::max(lease.beat, kShortestBeat);
  lease_ = lease.length ? lease.sent + *lease.length : kEndlessLease;
  lease_serial_ = lease.serial;
  effects_.emplace_back(KeepLease{lease_});
}

void AgentCore::handle(StartClaim start, Now now) {
  const ClaimId id = start.claim.id;
  if (!claims_.emplace(id, HeldClaim{start.claim, std::nullopt, start.claim.revision}).second) return;
  if (leaving_) {
    on_ended(never_started(id, "the agent is shutting down", now), now);
  } else if (now.boot >= lease_) {
    on_ended(never_started(id, "the machine's lease had run out", now), now);
  } else {
    effects_.emplace_back(std::move(start));
  }
}

void AgentCore::handle(StopClaim stop, Now) {
  if (is_running(stop.claim)) effects_.emplace_back(std::move(stop));
}

void AgentCore::handle(const SignalClaim& signal, Now) {
  if (is_running(signal.claim)) effects_.emplace_back(signal);
}

void AgentCore::handle(const AmendClaim& amend, Now) {
  if (is_running(amend.claim) && apply_change(claims_.at(amend.claim).claim, amend)) effects_.emplace_back(amend);
}

void AgentCore::handle(const ClaimSettled& settled, Now now) {
  // A claim that still has processes stays listed, whatever the pool believes.
  if (is_running(settled.claim) || claims_.erase(settled.claim) == 0) return;
  effects_.emplace_back(settled);
  idle_since_ = now.boot;
  advance_shutdown(now);
}

void AgentCore::handle(SubmitterAddresses addresses, Now) {
  effects_.emplace_back(std::move(addresses));
}

void AgentCore::on_ended(ClaimEnded ended, Now now) {
  if (!is_running(ended.claim)) return;
  claims_.at(ended.claim).outcome = ended.outcome;
  send(std::move(ended));
  advance_shutdown(now);
}

void AgentCore::on_progress(ClaimProgress progress, Now) {
  if (is_running(progress.claim)) send(std::move(progress));
}

void AgentCore::on_recorded(const ClaimRecorded& recorded, Now) {
  if (!is_running(recorded.claim)) return;
  std::optional<int64_t>& known = claims_.at(recorded.claim).recorded;
  if (known && std::exchange(*known, std::max(*known, recorded.revision)) < recorded.revision) send(recorded);
}

void AgentCore::on_fault(std::string reason, Now) {
  ask_for_drain({.reason = std::move(reason), .lasting = true});
}

void AgentCore::on_shortage(std::string reason, Now) {
  ask_for_drain({.reason = std::move(reason), .lasting = true, .shortage = true});
}

void AgentCore::ask_for_drain(DrainSelf drain) {
  if (connected_) {
    send(std::move(drain));
  } else if (!unsent_drain_ || !drain.shortage) {
    unsent_drain_ = std::move(drain);
  }
}

void AgentCore::on_shutdown(Now now) {
  shut_down("the agent is shutting down", now);
}

void AgentCore::on_time(Now now) {
  if (connected_ && now.boot >= renewed_ + beat_) renew(now);
  if (retires_ && now.boot >= *retires_) shut_down("the pilot's time is up", now);
  if (options_.idle_exit && claims_.empty() && now.boot >= idle_since_ + *options_.idle_exit) {
    shut_down("the pilot is idle", now);
  }
  advance_shutdown(now);
}

std::vector<Effect> AgentCore::take_effects() {
  return std::exchange(effects_, {});
}

std::optional<BootTime> AgentCore::next_deadline() const {
  if (exited_) return std::nullopt;
  std::optional<BootTime> next = settle_until_;
  const auto consider = [&](BootTime time) { next = std::min(next.value_or(time), time); };
  if (connected_) consider(renewed_ + beat_);
  if (!leaving_ && retires_) consider(*retires_);
  if (!leaving_ && options_.idle_exit && claims_.empty()) consider(idle_since_ + *options_.idle_exit);
  return next;
}

void AgentCore::renew(Now now) {
  renewed_ = now.boot;
  send(RenewLease{now.boot, lease_serial_});
  // A shepherd may have been out of reach, or its disk full.
  for (const auto& [id, held] : claims_) {
    if (!held.outcome && held.recorded && *held.recorded < held.claim.revision)
      effects_.emplace_back(amendment(held.claim, held.claim));
  }
}

void AgentCore::shut_down(const std::string& reason, Now now) {
  if (leaving_) return;
  leaving_ = reason;
  send(DrainSelf{reason});
  for (const auto& [id, held] : claims_) {
    if (held.outcome) continue;
    effects_.emplace_back(
        StopClaim{.claim = id, .cause = EndCause::evicted, .grace = kEvictionGrace, .detail = reason});
  }
  advance_shutdown(now);
}

void AgentCore::advance_shutdown(Now now) {
  if (!leaving_ || exited_) return;
  if (std::any_of(claims_.begin(), claims_.end(), [](const auto& entry) { return !entry.second.outcome; })) return;
  if (!settle_until_) settle_until_ = now.boot + kSettleWait;
  if (!claims_.empty() && now.boot < *settle_until_) return;
  // Results that are not settled stay on disk for the agent's next run, so it must not be written off.
  if (claims_.empty()) send(SignOff{options_.pilot});
  exited_ = true;
  effects_.emplace_back(Exit{});
}

bool AgentCore::is_running(ClaimId claim) const {
  const auto found = claims_.find(claim);
  return found != claims_.end() && !found->second.outcome;
}

}  // namespace allot::agent
