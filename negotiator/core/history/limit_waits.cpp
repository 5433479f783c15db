#include "negotiator/core/history/limit_waits.h"

#include <algorithm>
#include <utility>

#include "negotiator/core/history/limit_sums.h"

namespace allot::negotiator::history {

void LimitWaits::count(Counted& counted, int64_t jobs) {
  int64_t& waiting = journal_.change(*counted.tally).waiting;
  waiting = wrapping_sum(waiting, jobs - std::exchange(counted.jobs, jobs));
}

void LimitWaits::on_reason(const GroupKey& group, const Blocker& blocker) {
  auto& groups = groups_[group.submitter];
  if (auto earlier = groups.extract(group.group)) count(earlier.mapped(), 0);
  if (blocker.limit.empty()) return;
  const auto [facts, jobs] = scheduler_.waiting_in(group);
  Series* series = jobs > 0 ? catalogue_.series_of(blocker, facts->user) : nullptr;
  if (series != nullptr) count(groups[group.group] = {&journal_.tally(*series, facts->user, facts->account)}, jobs);
}

void LimitWaits::on_count(const GroupKey& group) {
  auto& groups = groups_[group.submitter];
  const auto found = groups.find(group.group);
  if (found == groups.end()) return;
  count(found->second, scheduler_.waiting_in(group).count);
  if (found->second.jobs == 0) groups.erase(found);
}

bool LimitWaits::has_request(ClaimId claim, const Tally* tally) const {
  return std::any_of(requests_.lower_bound({claim, 0}), requests_.upper_bound({claim, UINT64_MAX}),
                     [&](const auto& request) { return request.second == tally; });
}

void LimitWaits::on_token_wait(const TokenWait& wait) {
  const auto earlier = requests_.extract({wait.claim, wait.id});
  if (earlier && !has_request(wait.claim, earlier.mapped())) --journal_.change(*earlier.mapped()).waiting;
  const Claim* claim = scheduler_.find_claim(wait.claim);
  Series* series = wait.blocker && claim != nullptr ? catalogue_.series_of(*wait.blocker, claim->facts.user) : nullptr;
  if (series == nullptr) return;
  Tally& tally = journal_.tally(*series, claim->facts.user, claim->facts.account);
  if (!has_request(wait.claim, &tally)) ++journal_.change(tally).waiting;
  requests_[{wait.claim, wait.id}] = &tally;
}

void LimitWaits::on_closed(const std::string& submitter) {
  for (auto& entry : groups_[submitter]) count(entry.second, 0);
  groups_.erase(submitter);
}

}  // namespace allot::negotiator::history
