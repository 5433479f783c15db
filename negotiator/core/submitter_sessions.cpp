#include "negotiator/core/submitter_sessions.h"

#include <iterator>
#include <utility>

#include "negotiator/core/pool_calls.h"
#include "negotiator/core/well_formed.h"
#include "schema/base/text.h"
#include "schema/proto/queue_calls.h"
#include "schema/resources/request_check.h"
#include "schema/wire/answer.h"

namespace allot::negotiator {
namespace {

constexpr Seconds kOfferWait{20};

template <class Item>
void move_onto(std::vector<Item>& whole, std::vector<Item>& part) {
  whole.insert(whole.end(), std::make_move_iterator(part.begin()), std::make_move_iterator(part.end()));
}

Answer away(const std::string& name) {
  return refuse({fmt::format("submit daemon {} is not connected", name), true});
}

}  // namespace

void SubmitterSessions::on_opened(const std::string& name) {
  on_closed(name);
  pool_.submitters.on_opened(name);
  // Before the policy, with which it could take a job and number it by itself.
  pool_.outbox.to_submitter(name, {pool_.directory.current()});
  pool_.outbox.to_submitter(name, {pool_.policy()});
  pool_.outbox.to_submitter(name, {pool_.fleet.kinds()});
}

void SubmitterSessions::on_closed(const std::string& name) {
  pool_.outbox.discard_for_submitter(name);
  if (!pool_.submitters.session(name)) return;
  pool_.token_grants.on_submitter_closed(name);
  pool_.claims.on_submitter_closed(name);
  pool_.submitters.on_closed(name);
  partial_snapshots_.erase(name);
  windows_.erase(name);
  policy_changes_.set_takes_changes(name, false);
  pool_.directory.touch();
  std::erase_if(asked_, [&](const auto& entry) {
    const auto& [asked, reply_to] = entry.second;
    if (asked == name) pool_.reply(reply_to, away(name));
    return asked == name || reply_to.submitter == name;
  });
}

void SubmitterSessions::hang_up(const std::string& name, std::string_view why) {
  pool_.outbox.log(fmt::format("closing the session of submit daemon {}: {}", name, why));
  on_closed(name);
  pool_.outbox.effects().close_submitters.push_back(name);
}

void SubmitterSessions::on_message(const std::string& name, FromSubmitter message) {
  if (!pool_.submitters.session(name)) return;
  if (std::holds_alternative<SubmitterSnapshot>(message.body) == pool_.submitters.is_synced(name)) {
    return hang_up(name, "a session has one snapshot, and opens with it");
  }
  if (!is_well_formed(message)) return hang_up(name, "it sent an impossible count or amount");
  std::visit([&](auto& body) { handle(name, std::move(body)); }, message.body);
}

void SubmitterSessions::handle(const std::string& name, SubmitterSnapshot part) {
  SubmitterSnapshot& gathered = partial_snapshots_[name];
  move_onto(gathered.demands, part.demands);
  move_onto(gathered.claims, part.claims);
  move_onto(gathered.stops, part.stops);
  move_onto(gathered.queued, part.queued);
  if (!part.address.empty()) gathered.address = std::move(part.address);
  if (part.more) return;
  if (!part.waits_for_link) windows_[name] = {};
  policy_changes_.set_takes_changes(name, part.takes_policy_changes);

  const SubmitterSnapshot snapshot = std::move(partial_snapshots_.extract(name).mapped());
  if (pool_.submitters.on_synced(name, snapshot.address)) pool_.tell_addresses();
  pool_.directory.touch();
  pool_.claims.on_submitter_snapshot(name, snapshot);
  pool_.counts.reset(name, snapshot.queued, pool_.now.wall);
  for (const Demand& demand : snapshot.demands) handle(name, demand);
}

void SubmitterSessions::handle(const std::string& name, const Demand& demand) {
  if (const Status usable = check_request(demand.request); !usable) {
    pool_.submitters.on_count(name, {demand.group, 0});
    return pool_.outbox.to_submitter(name, {GroupBlocked{demand.group, request_blocker(usable.error())}});
  }
  pool_.submitters.on_demand(name, demand);
  if (const auto why = pool_.why_not_granting()) {
    pool_.outbox.to_submitter(name, {GroupBlocked{demand.group, pool_blocker(*why)}});
  }
}

void SubmitterSessions::handle(const std::string& name, Accept accept) {
  if (const auto paced = windows_.find(name); paced != windows_.end()) {
    paced->second.on_answered(accept.claim, &accept.launch, pool_.now.boot);
  }
  pool_.claims.on_accept(name, std::move(accept));
}

void SubmitterSessions::handle(const std::string& name, const Decline& decline) {
  if (const auto paced = windows_.find(name); paced != windows_.end()) {
    paced->second.on_answered(decline.claim, nullptr, pool_.now.boot);
  }
  pool_.claims.on_decline(name, decline);
}

void SubmitterSessions::handle(const std::string& name, const Admit& request) {
  for (const Demand& jobs : request.jobs) {
    if (const Status usable = check_request(jobs.request); !usable) {
      return pool_.outbox.to_submitter(name, {Admitted{request.id, Refusal{usable.error().message}}});
    }
  }
  std::vector<std::string> unheard = pool_.submitters.awaited();
  std::erase_if(unheard, [&](const std::string& other) { return pool_.submitters.is_synced(other); });
  Admitted admitted{request.id};
  if (unheard.empty()) {
    pool_.decide();
    admitted.refusal = pool_.counts.admit(name, request, pool_.scheduler, pool_.now.wall);
  } else {
    admitted.refusal = {
        fmt::format("not now: a pool-wide count limits this submission, and the negotiator has not heard "
                    "from submit daemon {0} since it restarted (if that is gone for good, an admin can "
                    "run `allot forget {0}`)",
                    join(unheard)),
        true};
  }
  pool_.outbox.to_submitter(name, {std::move(admitted)});
}

void SubmitterSessions::handle(const std::string& name, const ForwardedCall& call) {
  const ReplyTo reply_to{name, *pool_.submitters.session(name), call.id};
  if (call.call.method == WatchCluster::kMessageName || call.call.method == ListJobs::kMessageName)
    return ask(call.call.queue, reply_to, call.caller, call.call);
  // So that the answer shows the effect of all the demand that came before the call.
  pool_.decide();
  answer_call(pool_, policy_changes_, reply_to, call.caller, call.call);
}

void SubmitterSessions::ask(const std::string& name, ReplyTo reply_to, Caller caller, Call call) {
  if (!pool_.submitters.is_synced(name)) return pool_.reply(reply_to, away(name));
  const CallId id{++last_asked_};
  asked_[id] = {name, std::move(reply_to)};
  pool_.outbox.to_submitter(name, {ForwardedCall{id, std::move(caller), std::move(call)}});
}

void SubmitterSessions::handle(const std::string& name, ForwardedAnswer answer) {
  const auto found = asked_.find(answer.id);
  if (found == asked_.end() || found->second.first != name) return;
  const ReplyTo reply_to = found->second.second;
  if (!answer.answer.more) asked_.erase(found);
  pool_.reply(reply_to, std::move(answer.answer));
}

void SubmitterSessions::pace_offers() {
  if (windows_.empty()) return;
  auto& outgoing = pool_.outbox.effects().to_submitters;
  for (auto& addressed : std::exchange(outgoing, {})) {
    const auto paced = windows_.find(addressed.peer);
    Offer* offer = std::get_if<Offer>(&addressed.message.body);
    if (paced == windows_.end() || offer == nullptr) {
      outgoing.push_back(std::move(addressed));
      continue;
    }
    paced->second.add(std::move(*offer));
    // At once, so that one which need not wait keeps its place among the other messages.
    if (auto next = paced->second.take()) outgoing.push_back({paced->first, {*std::move(next)}});
  }
  for (auto& [name, window] : windows_) {
    while (auto next = window.take()) outgoing.push_back({name, {*std::move(next)}});
  }
}

void SubmitterSessions::on_timer() {
  for (auto due = next_deadline(); due && *due <= pool_.now.boot; due = next_deadline()) {
    if (const auto oldest = pool_.claims.oldest_offer()) hang_up(oldest->second, "it has not answered an offer");
  }
}

std::optional<BootTime> SubmitterSessions::next_deadline() const {
  const auto oldest = pool_.claims.oldest_offer();
  if (!oldest) return std::nullopt;
  // It may have been kept back until the last answer.
  const auto paced = windows_.find(oldest->second);
  return std::max(oldest->first, paced == windows_.end() ? BootTime{} : paced->second.last_answered()) + kOfferWait;
}

}  // namespace allot::negotiator
