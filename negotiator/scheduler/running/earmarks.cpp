#include "negotiator/scheduler/running/earmarks.h"

#include <algorithm>

namespace allot::negotiator::scheduling {
namespace {

bool is_no_looser(const Fence& now, const Fence& before) {
  if (now.start > before.start) return false;
  if (before.job != nullptr &&
      (now.job == nullptr || *now.job != *before.job || now.need != before.need || now.end < before.end))
    return false;
  for (size_t i = 0; i < now.spare.size(); ++i) {
    if (now.spare[i] > std::max<int64_t>(before.spare[i], 0)) return false;
  }
  return true;
}

bool still_binds(const EarmarkPart& lifted) {
  return std::ranges::any_of(lifted.fences(), [&](const Fence& fence) { return is_no_looser(fence, lifted.fence); });
}

// Under a limit on sharing a machine, a fence on one slot binds the others too.
void note_unfenced(const EarmarkPart& part, WaitLists& wait_lists) {
  if (part.fence.job == nullptr) return wait_lists.note_freed(*part.slot);
  for (SlotState& slot : part.slot->host->slots) wait_lists.note_freed(slot);
}

}  // namespace

bool Earmarks::has_one_for(const Group& group) const {
  return std::any_of(earmarks_.begin(), earmarks_.end(),
                     [&](const Earmark& earmark) { return earmark.group == group.serial; });
}

std::vector<Earmark> Earmarks::lift() {
  std::vector<Earmark> lifted = std::exchange(earmarks_, {});
  for (auto earmark = lifted.rbegin(); earmark != lifted.rend(); ++earmark) {
    for (auto part = earmark->parts.rbegin(); part != earmark->parts.rend(); ++part) {
      part->fence = std::move(part->fences().back());
      part->fences().pop_back();
    }
  }
  return lifted;
}

void Earmarks::restore(std::vector<Earmark> earmarks) {
  for (const Earmark& earmark : earmarks) {
    for (const EarmarkPart& part : earmark.parts) part.fences().push_back(part.fence);
  }
  earmarks_ = std::move(earmarks);
}

bool Earmarks::note_freed(const std::vector<Earmark>& lifted, bool only_if_looser) {
  bool gave_way = false;
  for (const Earmark& earmark : lifted) {
    for (const EarmarkPart& part : earmark.parts) {
      if (only_if_looser && still_binds(part)) continue;
      gave_way = true;
      if (part.slot != nullptr) note_unfenced(part, wait_lists_);
      if (part.token != nullptr) wait_lists_.note_freed(*part.token);
      if (part.reserved != nullptr && part.reserved->binding) wait_lists_.note_freed(*part.reserved);
    }
  }
  return gave_way;
}

void Earmarks::open_fenced_lists(const std::vector<Earmark>& lifted) {
  for (const Earmark& earmark : lifted) {
    for (const EarmarkPart& part : earmark.parts) {
      if (still_binds(part)) continue;
      if (part.slot != nullptr) note_unfenced(part, wait_lists_);
      if (part.token != nullptr) wait_lists_.open_fenced(*part.token);
      if (part.reserved != nullptr && part.reserved->binding) wait_lists_.open_fenced(*part.reserved);
    }
  }
}

}  // namespace allot::negotiator::scheduling
