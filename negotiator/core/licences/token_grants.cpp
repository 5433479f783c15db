#include "negotiator/core/licences/token_grants.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::negotiator {

Tres TokenGrants::granted_to(ClaimId claim) const {
  Tres granted;
  for (auto id = under_way_.lower_bound({claim, 0}); id != under_way_.end() && id->first == claim; ++id)
    add_to(granted, wants_.at(*id).granted);
  return granted;
}

std::optional<Refusal> TokenGrants::obstacle(const WantId& id, const Want& want) {
  const Claim* claim = claims_.find_running(want.submitter, id.first);
  if (claim == nullptr) return Refusal{"the job is no longer running"};
  if (const std::vector<std::string> old = claims_.machines_too_old(id.first); !old.empty()) {
    return Refusal{fmt::format(
        "the job was started on {} by an agent of release 0.1.0, so it can give tokens back but take none; upgrade the "
        "agent and run the job again, or ask for the tokens when the job is submitted",
        join(old, ", "))};
  }
  if (want.waits) return std::nullopt;
  for (const std::string& machine : claims_.machines_behind(id.first, want.revision.value_or(INT64_MAX))) {
    if (!fleet_.is_synced(machine) || !fleet_.is_responding(machine))
      return Refusal{fmt::format("the job's machine {} is not answering the negotiator", machine), true};
  }
  return std::nullopt;
}

void TokenGrants::forget(WantId id) {
  const bool was_charged = !wants_.extract(id).mapped().granted.empty();
  under_way_.erase(id);
  scheduler_.withdraw_want(id.first, id.second);
  if (was_charged) claims_.set_granted(id.first, granted_to(id.first));
}

void TokenGrants::conclude(WantId id, std::optional<Refusal> refusal) {
  const bool recorded = !refusal;
  outbox_.to_submitter(wants_.at(id).submitter, {WantAnswered{id.first, id.second, recorded, std::move(refusal)}});
  forget(id);
}

void TokenGrants::on_want(const std::string& submitter, WantTokens request,
                          const std::optional<std::string>& why_not_now) {
  const WantId id{request.claim, request.id};
  const Want& want = wants_.try_emplace(id, Want{submitter, request.waits}).first->second;
  if (want.submitter != submitter || under_way_.contains(id)) return;
  if (auto refusal = obstacle(id, want)) return conclude(id, std::move(refusal));
  if (why_not_now && !want.waits) return conclude(id, Refusal{*why_not_now, true});
  scheduler_.want_tokens(std::move(request));
}

void TokenGrants::on_drop(const std::string& submitter, const DropWant& drop) {
  const auto found = wants_.find({drop.claim, drop.id});
  if (found != wants_.end() && found->second.submitter == submitter) forget(found->first);
}

void TokenGrants::on_amend(const std::string& submitter, const AmendClaim& change) {
  const Claim* claim = claims_.find_running(submitter, change.claim);
  const bool is_overtaken = claim == nullptr || change.revision <= claim->revision;
  for (const uint64_t number : change.granted) {
    const WantId id{change.claim, number};
    if (!under_way_.contains(id) || wants_.at(id).submitter != submitter || wants_.at(id).revision) continue;
    if (is_overtaken) {
      conclude(id, Refusal{"the job has changed meanwhile", true});
    } else {
      wants_.at(id).granted.clear();
      wants_.at(id).revision = change.revision;
    }
  }
  claims_.on_amend(submitter, change, granted_to(change.claim));
}

void TokenGrants::on_submitter_closed(const std::string& submitter) {
  for (auto at = wants_.begin(); at != wants_.end();) {
    const auto& [id, want] = *at++;
    if (want.submitter == submitter) forget(id);
  }
}

void TokenGrants::on_verdicts(const std::vector<TokenVerdict>& verdicts) {
  std::set<ClaimId> grown;
  for (const TokenVerdict& verdict : verdicts) {
    const WantId id{verdict.claim, verdict.id};
    if (verdict.refusal) {
      conclude(id, verdict.refusal);
      continue;
    }
    wants_.at(id).granted = verdict.tokens;
    under_way_.insert(id);
    grown.insert(verdict.claim);
    outbox_.to_submitter(wants_.at(id).submitter, {WantAnswered{verdict.claim, verdict.id}});
  }
  for (const ClaimId claim : grown) claims_.set_granted(claim, granted_to(claim));
}

void TokenGrants::review() {
  for (auto at = under_way_.begin(); at != under_way_.end();) {
    const WantId id = *at++;
    const Want& want = wants_.at(id);
    if (auto refusal = obstacle(id, want)) {
      conclude(id, std::move(refusal));
    } else if (want.revision && claims_.machines_behind(id.first, *want.revision).empty()) {
      conclude(id, std::nullopt);
    }
  }
}

std::vector<std::string> TokenGrants::awaited_machines(ClaimId claim) const {
  int64_t last = 0;
  for (auto id = under_way_.lower_bound({claim, 0}); id != under_way_.end() && id->first == claim; ++id)
    last = std::max(last, wants_.at(*id).revision.value_or(0));
  return last == 0 ? std::vector<std::string>{} : claims_.machines_behind(claim, last);
}

}  // namespace allot::negotiator
