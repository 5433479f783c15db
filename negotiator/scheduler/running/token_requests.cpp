#include "negotiator/scheduler/running/token_requests.h"

#include <algorithm>

namespace allot::negotiator::scheduling {

Total* TokenNeed::kept() const {
  if (reserved != nullptr) return inside ? &reserved->insiders_kept : &reserved->outsiders.kept;
  return counter == nullptr ? nullptr : &counter->occupancy.kept;
}

int64_t TokenNeed::room() const {
  if (reserved != nullptr) return inside ? reserved->insiders_room() : reserved->outsiders_room(span, started);
  if (!rule.maximum) return amount;
  return counter == nullptr ? rule.maximum->ticks : counter->room(rule.maximum->ticks);
}

bool TokenNeed::is_worth_keeping() const {
  if (reserved == nullptr) return counter != nullptr && rule.kind == config::RuleKind::gauge && !gate().is_stuck();
  return amount <= room() + *kept() + (inside ? reserved->insiders_hold : reserved->outsiders.held);
}

void TokenRequests::add(WantTokens asked) {
  const auto [at, is_new] = by_id_.try_emplace({asked.claim, asked.id});
  if (is_new) at->second = requests_.emplace(requests_.end());
  *at->second = {std::move(asked)};
}

void TokenRequests::remove(ClaimId claim, uint64_t id) {
  if (const auto node = by_id_.extract({claim, id})) requests_.erase(node.mapped());
  note_wait({claim, id});
}

void TokenRequests::begin_keeping() {
  for (Kept& kept : kept_) kept.before = std::exchange(*kept.amount, 0);
}

void TokenRequests::keep(const TokenNeed& need, int64_t amount) {
  Total* total = need.kept();
  if (total == nullptr || amount <= 0) return;
  if (*total == 0 && std::ranges::count(kept_, total, &Kept::amount) == 0)
    kept_.push_back({need.counter, need.reserved, total});
  *total += amount;
}

void TokenRequests::end_keeping() {
  for (const Kept& kept : kept_) {
    if (*kept.amount != kept.before) wait_lists_.note_news();
    if (*kept.amount >= kept.before) continue;
    if (kept.reserved != nullptr) {
      wait_lists_.note_freed(*kept.reserved);
    } else {
      // A reason may say that some is kept.
      *kept.amount == 0 ? wait_lists_.wake_all_on(*kept.counter) : wait_lists_.note_freed(*kept.counter);
    }
  }
  std::erase_if(kept_, [](const Kept& kept) { return *kept.amount == 0; });
}

void TokenRequests::outdate() {
  for (TokenRequest& request : requests_) request.basis = nullptr;
}

void TokenRequests::clear_derived() {
  begin_keeping();
  kept_.clear();
  for (TokenRequest& request : requests_) request.waits_at.reset();
  outdate();
}

}  // namespace allot::negotiator::scheduling
