#include "submit/core/lifecycle/reviewer.h"

#include "submit/core/lifecycle/lifecycle.h"

namespace allot::submit {

bool Reviewer::awaits_commit(uint32_t owner) const {
  const auto found = changes_.find(owner);
  return found != changes_.end() && found->second >= kBlocksInACommit;
}

void Reviewer::post_due() {
  if (context_.disk_problem) return;
  for (const auto& [time, owner] : context_.queue.first_reviews()) {
    if (time > context_.now.wall) break;
    if (awaits_commit(owner) || !posted_.insert(owner).second) continue;
    context_.turns.post(owner, [this, uid = owner] { review_some(uid); });
  }
}

void Reviewer::review_some(uint32_t owner) {
  posted_.erase(owner);
  if (context_.disk_problem) return;
  while (Block* block = context_.queue.take_due(owner)) {
    if (review(context_, *block)) ++changes_[owner];
    Turns::spend(kReadWork);
    if (context_.turns.is_over() || awaits_commit(owner)) break;
  }
}

std::optional<WallTime> Reviewer::next_deadline() const {
  for (const auto& [time, owner] : context_.queue.first_reviews()) {
    if (!awaits_commit(owner)) return time;
  }
  return std::nullopt;
}

}  // namespace allot::submit
