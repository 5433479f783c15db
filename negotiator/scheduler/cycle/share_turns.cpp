#include "negotiator/scheduler/cycle/share_turns.h"

#include <algorithm>
#include <cmath>

#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {
namespace {

// In one pass, so many of a share's jobs are tried out of turn, beside those that are plainly blocked.
constexpr size_t kMostLooks = 64;

}  // namespace

std::optional<Turn> ShareTurns::first_that_can_start(const ShareLine& line) {
  const uint64_t pass = state_.context.pass;
  const auto is_hopeful = [&](const Waiter& waiter) {
    const auto& candidate = static_cast<const Candidate&>(waiter);
    return candidate.tried_in != pass && candidate.passed_over_in() != pass && !candidate.is_plainly_blocked();
  };
  for (size_t& looks = looks_[&line]; looks < kMostLooks; ++looks) {
    const std::vector<Waiter*> best = line.waiting.best_few(1, is_hopeful);
    if (best.empty()) {
      looks = kMostLooks;
      break;
    }
    auto& candidate = static_cast<Candidate&>(*best.front());
    if (state_.order.touch_if_stale(candidate.owner, state_.context.now)) return Turn{};
    if (Attempt tried = state_.attempt(candidate); !tried.allocations.empty())
      return Turn{&candidate, std::move(tried)};
    candidate.pass_over(pass);
  }
  return std::nullopt;
}

std::optional<Turn> ShareTurns::taken_from(const Candidate& candidate) {
  std::optional<Turn> turn;
  // The job that takes the turn can lose it too, but only over a resource that comes earlier, so that the search ends.
  const Sharing* decided_by = nullptr;
  const auto find_better = [&](const Candidate& holder) -> std::optional<Turn> {
    for (const auto& [sharing, own] : holder.terms->shares) {
      if (decided_by != nullptr && sharing >= decided_by) break;
      for (const ShareLine* line : sharing->in_order()) {
        if (line->fill() >= own->fill()) break;
        if (auto found = first_that_can_start(*line)) {
          decided_by = sharing;
          return found;
        }
      }
    }
    return std::nullopt;
  };
  for (const Candidate* holder = &candidate; holder != nullptr; holder = turn->candidate) {
    auto better = find_better(*holder);
    if (!better) break;
    turn = std::move(better);
  }
  return turn;
}

std::vector<Turn> ShareTurns::owed_jobs(Sharing& sharing) {
  std::vector<Turn> owed;
  const Counter& token = *sharing.token;
  const int64_t free = token.room(token.own_rule->maximum.value_or(Amount{}).ticks);
  const bool can_recall = token.recalls && std::ranges::any_of(sharing.lines, [&](const ShareLine& line) {
                            return sharing.borrowed(line) > 0 || line.held->stopping > 0;
                          });
  if (free <= 0 && !can_recall) return owed;
  for (const ShareLine* line : sharing.in_order()) {
    const double unused = std::ceil(sharing.guaranteed(*line) / Amount::kScale) * Amount::kScale -
                          static_cast<double>(line->held->occupancy.held);
    const auto wanted_by = [&](const Waiter* waiter) {
      return amount_of(*static_cast<const Candidate*>(waiter)->terms->tokens, sharing.spec->resource).ticks;
    };
    const auto is_hopeful = [&](const Waiter& waiter) {
      const auto& candidate = static_cast<const Candidate&>(waiter);
      return !candidate.is_plainly_blocked() || (candidate.gate() != nullptr && candidate.gate()->counter == &token);
    };
    if (unused <= 0 || std::ranges::none_of(line->waiting.best_few(kMostLooks, is_hopeful),
                                            [&](const Waiter* waiter) { return wanted_by(waiter) > free; }))
      continue;
    state_.order.catch_up(state_.context.now);
    for (Waiter* waiter : line->waiting.best_few(kMostLooks, is_hopeful)) {
      auto& candidate = static_cast<Candidate&>(*waiter);
      if (static_cast<double>(wanted_by(waiter)) > unused || candidate.group->promised == candidate.group->count)
        continue;
      Attempt tried = state_.attempt(candidate);
      if (!tried.allocations.empty()) return owed;
      if (tried.block.cause == Cause::gate && tried.block.gate.counter == &token && tried.block.earmarkable)
        owed.push_back({&candidate, std::move(tried)});
    }
  }
  return owed;
}

}  // namespace allot::negotiator::scheduling
