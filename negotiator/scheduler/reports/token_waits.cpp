#include "negotiator/scheduler/reports/token_waits.h"

#include <algorithm>

#include "negotiator/scheduler/cycle/token_needs.h"

namespace allot::negotiator::scheduling {
namespace {

// The limits that have no room for the request, or else those that are kept for others.
std::vector<TokenNeed> needs_in_the_way(SchedulerState& state, const RunningClaim& running, TokenRequest request) {
  if (request.basis != running.charges) (void)judge(state, running, request);
  std::vector<TokenNeed> full = request.needs;
  std::erase_if(full, [](const TokenNeed& need) {
    return need.amount <= need.room() + (need.kept() == nullptr ? 0 : *need.kept());
  });
  std::erase_if(request.needs, [](const TokenNeed& need) { return need.is_met(); });
  return full.empty() ? request.needs : full;
}

}  // namespace

std::unordered_map<const Counter*, std::vector<Holder>> running_jobs_that_wait(SchedulerState& state) {
  std::map<std::pair<ClaimId, const Counter*>, Total> wanted;
  for (const TokenRequest& request : state.token_requests.all()) {
    const auto running = state.claims.all().find(request.asked.claim);
    if (running == state.claims.all().end()) continue;
    std::map<const Counter*, int64_t> own;
    for (const TokenNeed& need : needs_in_the_way(state, running->second, request))
      own[need.reserved != nullptr ? need.reserved->token : need.counter] = need.amount;
    for (const auto& [counter, amount] : own) wanted[{running->first, counter}] += amount;
  }
  std::unordered_map<const Counter*, std::vector<Holder>> jobs;
  for (const auto& [key, amount] : wanted) {
    const Claim& claim = *state.claims.find(key.first);
    jobs[key.second].push_back({claim.job, claim.submitter, claim.facts.user, Amount{narrowed(amount)}});
  }
  return jobs;
}

std::vector<std::pair<Blocker, const Counter*>> token_blockers_of(SchedulerState& state, ClaimId claim) {
  std::vector<std::pair<Blocker, const Counter*>> blockers;
  const auto running = state.claims.all().find(claim);
  for (const TokenRequest& request : state.token_requests.all()) {
    if (request.asked.claim != claim || running == state.claims.all().end()) continue;
    for (const TokenNeed& need : needs_in_the_way(state, running->second, request)) {
      const std::pair<Blocker, const Counter*> blocker{blocker_for(need, running->second), need.counter};
      if (std::ranges::count(blockers, blocker) == 0) blockers.push_back(blocker);
    }
  }
  return blockers;
}

}  // namespace allot::negotiator::scheduling
