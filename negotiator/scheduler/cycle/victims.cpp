#include "negotiator/scheduler/cycle/victims.h"

namespace allot::negotiator::scheduling {
namespace {

constexpr int64_t kMostSteps = 20'000;

int64_t relief_of(const RunningClaim& running, const Shortage& shortage) {
  if (shortage.on_machine) return shortage.on_machine->part_of(running);
  if (shortage.counter != nullptr) return running.charges->amount_on(*shortage.counter);
  if (shortage.reserved != nullptr) {
    const bool counts =
        shortage.reserved->counted_as(running.span, running.claim.started) == ReservedAmount::Role::outsider;
    return counts ? share_in(running, *shortage.reserved) : 0;
  }
  for (const Allocation& allocation : running.allocations) {
    if (allocation.slot == shortage.slot) return allocation.want[shortage.column];
  }
  return 0;
}

bool is_covered(const Amounts& left) {
  return std::all_of(left.begin(), left.end(), [](int64_t amount) { return amount <= 0; });
}

class VictimSearch {
 public:
  VictimSearch(const std::vector<Shortage>& shortages, std::vector<Victim> possible)
      : shortages_(shortages), possible_(std::move(possible)) {
    for (const Shortage& shortage : shortages) left_.push_back(shortage.amount);
    for (const Victim& victim : possible_) {
      Amounts& relief = reliefs_.emplace_back();
      for (const Shortage& shortage : shortages) relief.push_back(relief_of(*victim.running, shortage));
    }
  }

  std::optional<std::vector<Victim>> run() {
    Amounts all = left_;
    largest_.assign(left_.size(), 0);
    for (end_ = 1; end_ <= possible_.size(); ++end_) {
      const Amounts& relief = reliefs_[end_ - 1];
      add(all, relief, -1);
      for (size_t i = 0; i < relief.size(); ++i) largest_[i] = std::max(largest_[i], relief[i]);
      const bool ends_tier = end_ == possible_.size() || possible_[end_].tier != possible_[end_ - 1].tier;
      if (!ends_tier || !is_covered(all) || !search_tier()) continue;
      std::vector<Victim> victims;
      victims.reserve(chosen_.size());
      for (const size_t index : chosen_) victims.push_back(possible_[index]);
      return victims;
    }
    return std::nullopt;
  }

 private:
  bool search_tier() {
    steps_ = 0;
    for (size_t count = 1; count <= end_ && steps_ < kMostSteps; ++count) {
      if (extend(0, count)) return true;
    }
    return steps_ >= kMostSteps && take_greedily();
  }

  void take(size_t index) {
    chosen_.push_back(index);
    add(left_, reliefs_[index], -1);
  }

  void put_back(size_t position) {
    add(left_, reliefs_[chosen_[position]]);
    chosen_.erase(chosen_.begin() + static_cast<ptrdiff_t>(position));
  }

  // The share of what is left that the candidate would cover, or 0 if it may not be taken.
  double use_of(size_t index) const {
    if (const Loan& loan = possible_[index].loan; loan.borrower != nullptr) {
      int64_t borrowed = loan.borrowed;
      for (const size_t other : chosen_) {
        if (possible_[other].loan.borrower == loan.borrower) borrowed -= possible_[other].loan.victims_part;
      }
      if (borrowed <= 0) return 0;
    }
    double use = 0;
    for (size_t i = 0; i < left_.size(); ++i) {
      if (left_[i] > 0)
        use += static_cast<double>(std::min(reliefs_[index][i], left_[i])) / static_cast<double>(shortages_[i].amount);
    }
    return use;
  }

  bool is_needed(size_t index) const {
    for (size_t i = 0; i < left_.size(); ++i) {
      if (shortages_[i].worth_a_victim && left_[i] + reliefs_[index][i] > 0) return true;
    }
    return false;
  }

  bool is_answer() const {
    return is_covered(left_) &&
           std::all_of(chosen_.begin(), chosen_.end(), [&](size_t index) { return is_needed(index); });
  }

  bool extend(size_t from, size_t more) {
    if (more == 0) return is_answer();
    for (size_t i = 0; i < left_.size(); ++i) {
      if (left_[i] > 0 && (left_[i] - 1) / static_cast<int64_t>(more) >= largest_[i]) return false;
    }
    for (size_t index = from; index + more <= end_ && ++steps_ < kMostSteps; ++index) {
      if (use_of(index) <= 0) continue;
      take(index);
      if (extend(index + 1, more - 1)) return true;
      put_back(chosen_.size() - 1);
    }
    return false;
  }

  bool take_greedily() {
    std::vector<bool> taken(end_);
    while (!is_covered(left_)) {
      size_t best = 0;
      double best_use = 0;
      for (size_t index = 0; index < end_; ++index) {
        const double use = taken[index] ? 0 : use_of(index);
        if (use <= best_use) continue;
        best = index;
        best_use = use;
      }
      if (best_use <= 0) break;
      taken[best] = true;
      take(best);
    }
    for (size_t position = chosen_.size(); position-- > 0;) {
      Amounts without = left_;
      add(without, reliefs_[chosen_[position]]);
      if (is_covered(without)) put_back(position);
    }
    if (is_answer()) return true;
    while (!chosen_.empty()) put_back(chosen_.size() - 1);
    return false;
  }

  const std::vector<Shortage>& shortages_;
  const std::vector<Victim> possible_;
  std::vector<Amounts> reliefs_;
  Amounts left_;
  Amounts largest_;
  size_t end_ = 0;  // of the tiers that may be taken
  int64_t steps_ = 0;
  std::vector<size_t> chosen_;
};

}  // namespace

void put_cheapest_first(std::vector<Victim>& possible) {
  std::sort(possible.begin(), possible.end(), [](const Victim& a, const Victim& b) {
    const Claim& first = a.running->claim;
    const Claim& second = b.running->claim;
    return std::tie(a.tier, second.started, second.id) < std::tie(b.tier, first.started, first.id);
  });
  const auto is_same = [](const Victim& a, const Victim& b) { return a.running == b.running; };
  possible.erase(std::unique(possible.begin(), possible.end(), is_same), possible.end());
}

std::optional<std::vector<Victim>> choose_victims(const std::vector<Shortage>& shortages,
                                                  std::vector<Victim> possible) {
  if (shortages.empty()) return std::vector<Victim>{};
  put_cheapest_first(possible);
  return VictimSearch(shortages, std::move(possible)).run();
}

}  // namespace allot::negotiator::scheduling
