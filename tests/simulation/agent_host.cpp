#include "tests/simulation/agent_host.h"

#include <algorithm>

#include "schema/resources/claim_change.h"
#include "startd_agent/spool/launch_failure.h"

namespace allot::faults {

void AgentHost::on_start() {
  agent::Recovered recovered{.lease = lease_};
  for (auto& [id, held] : spool_) {
    if (!held.outcome && !shepherds_.contains(id))
      held.outcome = Outcome{.cause = EndCause::never_started, .ended = clock().wall};
    held.recorded = held.claim.revision;
    recovered.claims.push_back(held);
  }
  core_.emplace(agent::AgentOptions{name()}, std::move(recovered), clock());
  dial();
}

void AgentHost::halt(const std::string& detail) {
  crash();
  while (!shepherds_.empty()) end_process(shepherds_.begin()->first, EndCause::machine_lost, detail);
  lease_ = agent::kNoLease;
  restart_boot_clock();
}

void AgentHost::power_off() {
  timeline_.note("{} loses power", name());
  halt("the machine lost power");
  std::vector<ClaimId> lost;
  for (const auto& [id, held] : spool_) {
    if (timeline_.one_in(2)) lost.push_back(id);
  }
  for (const ClaimId id : lost) spool_.erase(id);
  checker_.on_results_lost(lost);
}

void AgentHost::reboot() {
  if (std::exchange(rebooting_, true)) return;
  timeline_.note("{} reboots", name());
  if (timeline_.one_in(2)) {
    shut_down();
  } else {
    for (const auto& entry : shepherds_) apply(StopClaim{entry.first, EndCause::evicted});
  }
  timeline_.after(timeline_.millis(0, 6000), [this] {
    halt("the machine was restarted");
    timeline_.after(timeline_.millis(500, 15'000), [this] {
      rebooting_ = false;
      start();
    });
  });
}

void AgentHost::set_defect(Defect defect) {
  if (std::exchange(defect_, defect) != defect) timeline_.note("{} has defect {}", name(), static_cast<int>(defect));
}

void AgentHost::shut_down() {
  if (!is_up() || is_frozen()) return;
  timeline_.note("{} is shut down", name());
  core_->on_shutdown(clock());
  wake();
}

void AgentHost::on_connected() {
  core_->on_connected(clock());
  take_turn();
}

void AgentHost::on_frame(const std::string& frame) {
  core_->on_message(wire::decode<ToAgent>(frame).value(), clock());
  wake();
}

void AgentHost::on_disconnected() {
  core_->on_disconnected(clock());
  take_turn();
}

void AgentHost::take_turn() {
  core_->on_time(clock());
  for (const agent::Effect& effect : core_->take_effects()) {
    std::visit([this](const auto& one) { apply(one); }, effect);
    if (!is_up()) return;
  }
  if (const auto due = core_->next_deadline()) wake(until(*due));
}

void AgentHost::apply(const FromAgent& message) {
  if (std::holds_alternative<RenewLease>(message.body)) ++renewals_asked;
  if (session_ != nullptr) session_->send(message);
}

void AgentHost::apply(const agent::KeepLease& lease) {
  lease_ = lease.deadline;
  if (lease_ == agent::kEndlessLease) return;
  // The shepherds watch the deadline, whatever becomes of the agent, and a kill takes a moment.
  timeline_.after(until(lease_), [this] {
    if (clock().boot < lease_) return;
    for (const auto& entry : shepherds_) {
      timeline_.after(timeline_.millis(0, 500),
                      [this, id = entry.first] { end_process(id, EndCause::machine_lost, "the lease ran out"); });
    }
  });
}

void AgentHost::apply(const StartClaim& start) {
  const ClaimId id = start.claim.id;
  spool_[id] = {start.claim};
  const Death death = std::exchange(dies, Death::none);
  if (death == Death::before_spawn) return crash();
  if (clock().boot >= lease_) return record_end(id, {.cause = EndCause::never_started, .ended = clock().wall});
  if (defect_ != Defect::none && defect_ != Defect::broken_library) return fail_launch(start);

  const Submission& asked = checker_.on_spawn(name(), start.claim);
  shepherds_[id] = {timeline_.now(), asked.dying_time};
  const bool runs_command = start.claim.parts.front().machine == name();
  if (runs_command && defect_ == Defect::none) exit_after(asked.run_time, id);
  if (runs_command && defect_ == Defect::broken_library)
    timeline_.after(timeline_.millis(1, 20), [this, id] { end_process(id, EndCause::exited, "", 127); });
  watch_time_limit(start.claim);
  if (death == Death::after_spawn) crash();
}

void AgentHost::fail_launch(const StartClaim& start) {
  timeline_.note("{} cannot launch claim {:x}", name(), static_cast<uint64_t>(start.claim.id));
  const agent::Blame blame = defect_ == Defect::broken_disk ? agent::Blame::machine
                             : defect_ == Defect::full_disk ? agent::Blame::shortage
                                                            : agent::Blame::either;
  Outcome outcome = agent::outcome_of({blame, "the machine has a defect"}, start.launch, name());
  outcome.ended = clock().wall;
  outcome.unknown_user = defect_ == Defect::no_name_service;
  if (blame == agent::Blame::machine) core_->on_fault(outcome.detail, clock());
  if (blame == agent::Blame::shortage) core_->on_shortage(outcome.detail, clock());
  record_end(start.claim.id, outcome);
}

void AgentHost::exit_after(Millis delay, ClaimId claim) {
  timeline_.after(delay, [this, claim] {
    if (!shepherds_.contains(claim) || shepherds_.at(claim).stop) return;
    jobs_linger ? exit_after(timeline_.millis(1, 2000), claim) : end_process(claim, EndCause::exited, "");
  });
}

void AgentHost::watch_time_limit(const Claim& claim) {
  if (claim.parts.front().machine != name() || !shepherds_.contains(claim.id)) return;
  checker_.on_amended(claim);
  if (!claim.facts.time_limit) return;
  const Millis left = shepherds_.at(claim.id).spawned + *claim.facts.time_limit - timeline_.now();
  timeline_.after(left, [this, id = claim.id, limit = claim.facts.time_limit] {
    if (shepherds_.contains(id) && spool_.at(id).claim.facts.time_limit == limit)
      apply(StopClaim{id, EndCause::time_limit});
  });
}

bool AgentHost::is_busy() const {
  return rebooting_ || std::ranges::any_of(shepherds_, [](const auto& entry) { return entry.second.stop.has_value(); });
}

void AgentHost::apply(const StopClaim& stop) {
  const auto found = shepherds_.find(stop.claim);
  if (found == shepherds_.end()) return;
  Shepherd& shepherd = found->second;
  if (!shepherd.stop) shepherd.stop = stop;
  const Millis grace = stop.grace.value_or(Seconds{30});
  timeline_.after(std::min(shepherd.dying_time, grace + Millis{50}),
                  [this, first = *shepherd.stop] { end_process(first.claim, first.cause, first.detail); });
}

// On its way to the shepherd it may be overtaken, or lost with the agent.
void AgentHost::apply(const AmendClaim& change) {
  later(timeline_.millis(0, slowest_link.count()), [this, change] {
    if (!shepherds_.contains(change.claim)) return;
    Claim& recorded = spool_.at(change.claim).claim;
    if (apply_change(recorded, change)) watch_time_limit(recorded);
    core_->on_recorded({change.claim, recorded.revision}, clock());
    wake();
  });
}

void AgentHost::apply(const agent::Exit&) {
  later(Millis{50}, [this] { crash(); });
}

void AgentHost::end_process(ClaimId claim, EndCause cause, const std::string& detail, int32_t exit_code) {
  if (shepherds_.erase(claim) == 0) return;
  const Outcome outcome{.cause = cause,
                        .exit_code = exit_code,
                        .signal = cause == EndCause::exited ? 0 : 9,
                        .detail = detail,
                        .ended = clock().wall};
  checker_.on_gone(name(), claim, outcome);
  record_end(claim, outcome);
}

void AgentHost::record_end(ClaimId claim, const Outcome& outcome) {
  spool_.at(claim).outcome = outcome;
  if (!is_up()) return;
  later(timeline_.millis(0, 3), [this, claim, outcome] {
    core_->on_ended({claim, outcome}, clock());
    wake();
  });
}

}  // namespace allot::faults
