#include "negotiator/core/claim_table.h"

#include <algorithm>

#include "schema/resources/amount.h"
#include "schema/resources/claim_change.h"

namespace allot::negotiator {
namespace {

StopClaim kill_unowned(ClaimId id) {
  return {id, EndCause::machine_lost, 0, Seconds{0}, "its queue had given the attempt up"};
}

bool has_part_on(const Claim& claim, const std::string& machine) {
  return std::any_of(claim.parts.begin(), claim.parts.end(),
                     [&](const ClaimPart& part) { return part.machine == machine; });
}

// How the other parts of a job end once one has. The first part's outcome is the job's, so it must carry the cause.
StopClaim stop_for_the_rest(const Claim& claim, const std::string& machine, const Outcome& outcome) {
  if (machine == claim.parts.front().machine) return {claim.id, EndCause::stopped, 0, Seconds{0}};
  const bool was_asked = outcome.cause == EndCause::stopped || outcome.cause == EndCause::time_limit ||
                         outcome.cause == EndCause::preempted || outcome.cause == EndCause::preempted_for_good;
  if (was_asked) return {claim.id, outcome.cause, 0, std::nullopt, outcome.detail};
  const EndCause cause = outcome.cause == EndCause::machine_lost ? EndCause::machine_lost : EndCause::evicted;
  return {claim.id, cause, 0, std::nullopt, fmt::format("its part on {} ended: {}", machine, outcome.detail)};
}

bool is_setback(const Outcome& part) {
  return part.cause == EndCause::never_started || part.cause == EndCause::launch_failed ||
         part.cause == EndCause::evicted;
}

// A script that finds one of its machines missing may fail before the word to stop has reached it, and an srun may give
// its allocation up.
Outcome with_setback(Outcome first, const Outcome& setback) {
  const bool given_up = first.cause == EndCause::stopped && setback.cause == EndCause::never_started;
  const bool failed = given_up || (first.cause == EndCause::exited && (first.exit_code != 0 || first.signal != 0));
  if (!failed && first.cause != EndCause::evicted && first.cause != EndCause::never_started) return first;
  if (setback.cause == EndCause::launch_failed) {
    first = {.cause = setback.cause,
             .detail = setback.detail,
             .hold_code = setback.hold_code,
             .hold_subcode = setback.hold_subcode,
             .ended = first.ended};
  } else if (failed) {
    first.cause = EndCause::evicted;
    first.detail = "another of its machines failed: " + setback.detail;
  }
  if (first.suspect.empty()) {
    first.suspect = setback.suspect;
    first.unknown_user = setback.unknown_user;
  }
  return first;
}

}  // namespace

ClaimTable::Entry* ClaimTable::find(ClaimId id) {
  const auto found = entries_.find(id);
  return found == entries_.end() || offers_.contains(id) ? nullptr : &found->second;
}

ClaimTable::Entry* ClaimTable::find_accepted(const std::string& submitter, ClaimId id) {
  Entry* entry = find(id);
  return entry != nullptr && entry->claim.submitter == submitter ? entry : nullptr;
}

Outcome ClaimTable::outcome_now(EndCause cause, std::string detail) const {
  return {.cause = cause, .detail = std::move(detail), .ended = now_.wall};
}

Outcome ClaimTable::unlisted_outcome(const Claim& claim, const std::string& machine) const {
  const auto since = records_whole_since_.find(machine);
  if (since != records_whole_since_.end() && claim.started < since->second) {
    return outcome_now(EndCause::machine_lost, machine + " has lost its record of the job");
  }
  return outcome_now(EndCause::never_started, "the start did not reach " + machine);
}

std::vector<ClaimId> ClaimTable::alive_on(const std::string& machine) const {
  const auto found = by_machine_.find(machine);
  return found == by_machine_.end() ? std::vector<ClaimId>{} : std::vector(found->second.begin(), found->second.end());
}

void ClaimTable::to_agents(const Entry& entry, const ToAgent& message) {
  for (const std::string& machine : entry.alive_on) {
    if (fleet_.is_synced(machine)) outbox_.to_agent(machine, message);
  }
}

void ClaimTable::offer(Grant grant) {
  const ClaimId id = grant.claim.id;
  grant.claim.submitter = grant.group.submitter;
  submitters_.on_offered(grant.group);
  outbox_.to_submitter(grant.group.submitter, {Offer{grant.group.group, grant.claim, std::move(grant.slot)}});
  for (const ClaimPart& part : grant.claim.parts) fleet_.expect_user(part.machine, grant.claim.facts.user);
  offers_.insert(id);
  entries_[id] = {
      .claim = std::move(grant.claim), .group = grant.group.group, .offered_at = now_.boot, .charged = true};
}

ClaimTable::Entry* ClaimTable::take_offer(const std::string& submitter, ClaimId id, bool accepted) {
  if (!offers_.contains(id) || entries_.at(id).claim.submitter != submitter) return nullptr;
  offers_.erase(id);
  Entry& entry = entries_.at(id);
  submitters_.on_answered({submitter, entry.group}, accepted);
  return &entry;
}

void ClaimTable::withdraw(ClaimId id) {
  scheduler_.release(id, now_.wall);
  scheduler_.drop_usage(id);
  offers_.erase(id);
  entries_.erase(id);
}

void ClaimTable::on_accept(const std::string& submitter, Accept accept) {
  Entry* entry = take_offer(submitter, accept.claim, true);
  if (entry == nullptr) return;
  Claim& claim = entry->claim;
  claim.job = accept.job;
  claim.attempt = accept.attempt;
  scheduler_.name_job(claim.id, claim.job, claim.attempt);
  holdings_.on_listed(claim);
  const bool all_open = std::all_of(claim.parts.begin(), claim.parts.end(),
                                    [&](const ClaimPart& part) { return fleet_.is_open(part.machine); });
  if (!all_open || entry->stop) {
    entry->outcome = outcome_now(EndCause::never_started, "the offer was withdrawn");
    return review(*entry);
  }
  for (const ClaimPart& part : claim.parts) mark_alive(*entry, part.machine);
  to_agents(*entry, {StartClaim{claim, std::move(accept.launch), submitters_.address(submitter)}});
}

void ClaimTable::on_decline(const std::string& submitter, const Decline& decline) {
  if (take_offer(submitter, decline.claim, false) != nullptr) withdraw(decline.claim);
}

void ClaimTable::on_submitter_closed(const std::string& submitter) {
  for (const ClaimId id : std::vector(offers_.begin(), offers_.end())) {
    if (entries_.at(id).claim.submitter == submitter) withdraw(id);
  }
}

void ClaimTable::stop(const StopClaim& request) {
  const auto found = entries_.find(request.claim);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  entry.stop = request;
  if (entry.charged) scheduler_.mark_stopping(request.claim);
  to_agents(entry, {request});
}

void ClaimTable::stop_all_on(const std::string& machine, EndCause cause, const std::string& detail) {
  for (const ClaimId id : alive_on(machine)) stop({id, cause, 0, std::nullopt, detail});
}

void ClaimTable::on_stop(const std::string& submitter, const StopClaim& request) {
  if (find_accepted(submitter, request.claim) != nullptr) stop(request);
}

void ClaimTable::on_signal(const std::string& submitter, const SignalClaim& request) {
  if (const Entry* entry = find_accepted(submitter, request.claim)) to_agents(*entry, {request});
}

void ClaimTable::on_amend(const std::string& submitter, const AmendClaim& change, Tres granted) {
  Entry* entry = find_accepted(submitter, change.claim);
  if (entry == nullptr) return;
  entry->granted = std::move(granted);
  amend(*entry, change);
}

void ClaimTable::charge(const Entry& entry) {
  scheduler_.hold(scheduler_.with_more_tokens(entry.claim, entry.granted), now_.wall);
}

void ClaimTable::amend(Entry& entry, const AmendClaim& change) {
  const Claim before = entry.claim;
  const bool is_news = apply_change(entry.claim, change);
  holdings_.on_amended(entry.claim);
  if (entry.charged) charge(entry);
  if (entry.charged && entry.stop) scheduler_.mark_stopping(entry.claim.id);
  if (is_news) to_agents(entry, {amendment(before, entry.claim)});
}

void ClaimTable::update_queue(const Entry& entry) {
  if (submitters_.is_synced(entry.claim.submitter))
    outbox_.to_submitter(entry.claim.submitter, {amendment(entry.claim, entry.claim)});
}

const Claim* ClaimTable::find_running(const std::string& submitter, ClaimId id) {
  const Entry* entry = find_accepted(submitter, id);
  return entry != nullptr && entry->charged ? &entry->claim : nullptr;
}

void ClaimTable::set_granted(ClaimId id, Tres granted) {
  Entry* entry = find(id);
  if (entry == nullptr) return;
  entry->granted = std::move(granted);
  if (entry->charged) charge(*entry);
}

void ClaimTable::on_recorded(const std::string& machine, const ClaimRecorded& report) {
  Entry* entry = find(report.claim);
  if (entry != nullptr && entry->alive_on.contains(machine)) entry->recorded[machine] = report.revision;
}

std::vector<std::string> ClaimTable::machines_behind(ClaimId id, int64_t revision) const {
  const Entry& entry = entries_.at(id);
  std::vector<std::string> machines;
  std::ranges::copy_if(entry.alive_on, std::back_inserter(machines), [&](const std::string& machine) {
    const auto found = entry.recorded.find(machine);
    return found == entry.recorded.end() || found->second < revision;
  });
  return machines;
}

std::vector<std::string> ClaimTable::machines_too_old(ClaimId id) const {
  const Entry& entry = entries_.at(id);
  std::vector<std::string> machines;
  std::ranges::copy_if(entry.alive_on, std::back_inserter(machines), [&](const std::string& machine) {
    const auto found = entry.recorded.find(machine);
    return old_agents_.contains(machine) || (found != entry.recorded.end() && !found->second);
  });
  return machines;
}

void ClaimTable::on_settled(const std::string& submitter, ClaimId id) {
  const Entry* entry = find_accepted(submitter, id);
  // One that an agent has reported alive again is settled after its second end.
  if (entry == nullptr || !entry->alive_on.empty()) return;
  for (const ClaimPart& part : entry->claim.parts) {
    if (fleet_.is_synced(part.machine)) outbox_.to_agent(part.machine, {ClaimSettled{id}});
  }
  scheduler_.drop_usage(id);
  holdings_.on_settled(id);
  part_reports_.erase(id);
  entries_.erase(id);
}

ClaimTable::Entry& ClaimTable::adopt(const Claim& claim) {
  Entry& entry = entries_[claim.id];
  entry.claim = claim;
  for (const ClaimPart& part : claim.parts) {
    const Knowledge known = fleet_.knowledge(part.machine);
    if (known == Knowledge::none) {
      mark_alive(entry, part.machine);
      continue;
    }
    const Outcome gone = known == Knowledge::reported ? unlisted_outcome(claim, part.machine)
                                                      : outcome_now(EndCause::machine_lost, part.machine + " was lost");
    if (&part == &claim.parts.front()) entry.outcome = gone;
    if (claim.parts.size() > 1 && !entry.stop) entry.stop = stop_for_the_rest(claim, part.machine, gone);
  }
  return entry;
}

void ClaimTable::on_submitter_snapshot(const std::string& submitter, const SubmitterSnapshot& snapshot) {
  std::set<ClaimId> listed;
  holdings_.expect_listing(submitter);
  for (const Claim& claim : snapshot.claims) {
    if (claim.submitter != submitter || claim.parts.empty()) continue;
    listed.insert(claim.id);
    if (!entries_.contains(claim.id)) adopt(claim);
    Entry* entry = find_accepted(submitter, claim.id);
    if (entry == nullptr) continue;
    holdings_.on_listed(claim);
    if (const auto change = change_toward(entry->claim, claim)) amend(*entry, *change);
    if (entry->claim.revision > claim.revision) update_queue(*entry);
  }
  for (const StopClaim& request : snapshot.stops) on_stop(submitter, request);
  for (auto& [id, entry] : entries_) {
    if (entry.claim.submitter != submitter) continue;
    review(entry);
    if (!listed.contains(id)) stop(kill_unowned(id));
  }
}

void ClaimTable::on_agent_snapshot(const std::string& machine, const AgentSnapshot& snapshot) {
  records_whole_since_[machine] = snapshot.whole_for ? now_.wall - *snapshot.whole_for : WallTime{};
  old_agents_.erase(machine);
  if (!snapshot.records_revisions) old_agents_.insert(machine);
  // First, so that adopt() does not count this machine's part as gone.
  std::set<ClaimId> listed;
  for (const HeldClaim& held : snapshot.claims) {
    const Claim& claim = held.claim;
    if (!has_part_on(claim, machine) || offers_.contains(claim.id)) continue;
    const bool known = entries_.contains(claim.id);
    Entry& entry = known ? entries_.at(claim.id) : adopt(claim);
    if (!has_part_on(entry.claim, machine)) continue;
    const bool given_up = known ? !entry.alive_on.contains(machine) : submitters_.has_reported(claim.submitter);
    if (given_up && !held.outcome) entry.stop = kill_unowned(claim.id);
    if (claim.revision > entry.claim.revision) {
      amend(entry, amendment(entry.claim, claim));
      update_queue(entry);
    }
    entry.recorded[machine] = held.recorded;
    mark_alive(entry, machine);
    listed.insert(claim.id);
  }
  fleet_.on_snapshot(machine);

  for (const ClaimId id : alive_on(machine)) {
    if (listed.contains(id)) continue;
    Entry& entry = entries_.at(id);
    end_part(entry, machine, unlisted_outcome(entry.claim, machine));
  }
  for (const HeldClaim& held : snapshot.claims) {
    if (listed.erase(held.claim.id) == 0) continue;
    Entry& entry = entries_.at(held.claim.id);
    if (held.outcome) {
      end_part(entry, machine, *held.outcome);
      continue;
    }
    review(entry);
    if (const auto change = change_toward(held.claim, entry.claim)) outbox_.to_agent(machine, {*change});
    if (entry.stop) stop(StopClaim(*entry.stop));
  }
}

void ClaimTable::on_ended(const std::string& machine, const ClaimEnded& report) {
  Entry* entry = find(report.claim);
  if (entry != nullptr && entry->alive_on.contains(machine)) end_part(*entry, machine, report.outcome);
}

void ClaimTable::on_progress(const std::string& machine, ClaimProgress report) {
  const Entry* entry = find(report.claim);
  if (entry == nullptr) return;
  const bool is_first = entry->claim.parts.front().machine == machine;
  if (!is_first && !entry->alive_on.contains(machine)) return;
  if (is_first) {
    guard_.on_progress(machine, entry->claim, now_.wall);
    drain_accused();
  }
  if (entry->claim.parts.size() > 1) {
    PartReports& parts = part_reports_[report.claim];
    std::optional<ClaimProgress> whole =
        parts.on_progress(machine, is_first, std::max<size_t>(entry->alive_on.size(), 1) - 1, std::move(report));
    if (!whole) return;
    report = *std::move(whole);
  }
  if (submitters_.is_synced(entry->claim.submitter)) outbox_.to_submitter(entry->claim.submitter, {std::move(report)});
}

void ClaimTable::on_machine_lost(const std::string& machine, const std::string& why) {
  for (const ClaimId id : alive_on(machine))
    end_part(entries_.at(id), machine, outcome_now(EndCause::machine_lost, why));
}

void ClaimTable::mark_alive(Entry& entry, const std::string& machine) {
  if (entry.alive_on.insert(machine).second) guard_.on_started(machine, entry.claim);
  by_machine_[machine].insert(entry.claim.id);
}

void ClaimTable::end_part(Entry& entry, const std::string& machine, Outcome outcome) {
  entry.alive_on.erase(machine);
  by_machine_[machine].erase(entry.claim.id);
  if (!outcome.suspect.empty()) outcome.suspect = machine;
  outcome.avoid = guard_.on_ended(machine, entry.claim, outcome, now_.wall) ? machine : "";
  drain_accused();
  if (const auto energy = outcome.measured.usage_in.find("energy"); energy != outcome.measured.usage_in.end())
    entry.joules[machine] = std::clamp<int64_t>(energy->second, 0, INT64_MAX / std::ssize(entry.claim.parts));
  if (entry.claim.parts.size() > 1) part_reports_[entry.claim.id].on_ended(machine, outcome.measured);
  if (machine == entry.claim.parts.front().machine) {
    entry.outcome = outcome;
  } else if (!entry.setback && is_setback(outcome)) {
    entry.setback = outcome;
  }
  review(entry);
  if (!entry.alive_on.empty() && (!entry.stop || entry.outcome)) stop(stop_for_the_rest(entry.claim, machine, outcome));
}

void ClaimTable::drain_accused() {
  for (const auto& [machine, reason] : guard_.take_accusations(fleet_.responding(), now_.wall)) {
    fleet_.drain_for_failures(machine, reason);
  }
}

void ClaimTable::review(Entry& entry) {
  const bool alive = !entry.alive_on.empty();
  if (alive && !entry.charged) charge(entry);
  int64_t joules = 0;
  for (const auto& part : entry.joules) joules += part.second;
  if (!alive && entry.charged) scheduler_.release(entry.claim.id, now_.wall, joules);
  entry.charged = alive;
  if (!alive && entry.outcome) holdings_.on_ended(entry.claim.id, *entry.outcome);
  if (alive || !submitters_.is_synced(entry.claim.submitter)) return;
  ALLOT_INVARIANT(entry.outcome.has_value());
  Outcome outcome = entry.setback ? with_setback(*entry.outcome, *entry.setback) : *entry.outcome;
  if (const auto parts = part_reports_.find(entry.claim.id); parts != part_reports_.end())
    outcome.measured = parts->second.total().value_or(Measured{});
  if (!entry.joules.empty()) outcome.measured.usage_in["energy"] = joules;
  outbox_.to_submitter(entry.claim.submitter, {ClaimEnded{entry.claim.id, std::move(outcome)}});
}

std::optional<std::pair<BootTime, std::string>> ClaimTable::oldest_offer() const {
  if (offers_.empty()) return std::nullopt;
  const Entry& entry = entries_.at(*offers_.begin());
  return std::pair(entry.offered_at, entry.claim.submitter);
}

std::vector<Claim> ClaimTable::running() const {
  std::vector<Claim> claims;
  for (const auto& [id, entry] : entries_) {
    if (!entry.alive_on.empty()) claims.push_back(entry.claim);
  }
  return claims;
}

}  // namespace allot::negotiator
