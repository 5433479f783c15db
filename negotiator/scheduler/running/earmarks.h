// An earmark fences the slots and tokens that a blocked job will need at its planned start. Each pass lifts the
// earmarks and makes them again in order, so one binds only the jobs behind it.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "negotiator/scheduler/waiting/wait_lists.h"

namespace allot::negotiator::scheduling {

// What an earmark holds on one slot, token or reserved amount.
struct EarmarkPart {
  SlotState* slot = nullptr;
  Counter* token = nullptr;
  ReservedAmount* reserved = nullptr;
  Fence fence;

  Fences& fences() const { return slot ? slot->fences : token ? token->occupancy.fences : reserved->outsiders.fences; }
};

struct Earmark {
  int64_t group = 0;  // its serial
  JobId job;
  std::string user;
  Rank rank;
  WallTime start;
  std::vector<EarmarkPart> parts;
};

// How good a slot is for an earmark. Where no start can be foreseen, it is the one that lacks least.
struct Prospect {
  WallTime start = kForever;
  int64_t shortfall = 0;
  int64_t order = 0;
  auto operator<=>(const Prospect&) const = default;
};

// The last search for an earmark. Only the slots freed since, and those that earlier earmarks fenced, can improve on
// it.
struct LastPlan {
  uint64_t pass = 0;
  int64_t candidate = 0;
  WallTime from;
  Prospect prospect;
  Allocation allocation;
  std::vector<SlotState*> fenced;
};

class Earmarks {
 public:
  explicit Earmarks(WaitLists& wait_lists) : wait_lists_(wait_lists) {}

  // Its fences must be in place.
  const Earmark& add(Earmark earmark) { return earmarks_.emplace_back(std::move(earmark)); }
  const std::vector<Earmark>& all() const { return earmarks_; }
  bool has_one_for(const Group& group) const;
  // Has the last that was added bind every job, whatever its rank.
  void put_last_first() { earmarks_.back().rank = kBestRank; }

  // Gives what `act` does while the earmarks that `is_lifted` chooses are lifted.
  template <class Chooses, class Act>
  auto without(const Chooses& is_lifted, const Act& act) {
    if (std::ranges::none_of(earmarks_, is_lifted)) return act();
    std::vector<Earmark> all = lift();
    std::vector<Earmark> others = all;
    std::erase_if(others, is_lifted);
    restore(std::move(others));
    auto result = act();
    lift();
    restore(std::move(all));
    return result;
  }

  // Takes down every fence, and gives the earmarks as they stood.
  std::vector<Earmark> lift();
  void restore(std::vector<Earmark> earmarks);
  // Tells whatever a lifted earmark held back, or only what the new ones do not.
  // True if any gave way.
  bool note_freed(const std::vector<Earmark>& lifted, bool only_if_looser);

  // Only opens the lists of the jobs that they fenced, for earmarks that may yet be made again.
  void open_fenced_lists(const std::vector<Earmark>& lifted);

  // Of the earmark that had the place which the next one will have.
  LastPlan& last_plan() {
    last_plans_.resize(std::max(last_plans_.size(), earmarks_.size() + 1));
    return last_plans_[earmarks_.size()];
  }
  // Gives those that it had.
  std::vector<LastPlan> replace_last_plans(std::vector<LastPlan> plans) {
    return std::exchange(last_plans_, std::move(plans));
  }
  void forget_last_plans() { last_plans_.clear(); }

  // When the best blocked job will have waited long enough for one.
  WallTime due() const { return due_; }
  void set_due(WallTime due) { due_ = due; }

 private:
  WaitLists& wait_lists_;
  std::vector<Earmark> earmarks_;
  std::vector<LastPlan> last_plans_;
  WallTime due_ = kForever;
};

}  // namespace allot::negotiator::scheduling
