// Waiting jobs in two-level order: by owner, then within the owner. An owner's use can change without moving its jobs.
#pragma once

#include <array>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "negotiator/scheduler/index/timeline.h"
#include "negotiator/scheduler/index/treap.h"

namespace allot::negotiator::scheduling {

// Lower goes first. A waiter's rank and its owner's are added.
struct Rank {
  int64_t tier = 0;
  int64_t score = 0;
  int64_t owner = 0;
  int64_t preference = 0;  // among the owner's own
  WallTime submitted;
  int64_t cluster = 0;
  int64_t proc = 0;
  int64_t serial = 0;  // unique
  auto operator<=>(const Rank&) const = default;
};

inline constexpr Rank kBestRank{.tier = std::numeric_limits<int64_t>::min()};

// A waiter's own part of its Rank.
struct OwnRank {
  int64_t tier = 0;
  int64_t score = 0;
  int64_t preference = 0;
  WallTime submitted;
  int64_t cluster = 0;
  int64_t proc = 0;
  int64_t serial = 0;
  auto operator<=>(const OwnRank&) const = default;
};

// A few figures of what a waiter needs. Less of each is never harder to meet, so a subtree is tested by its least.
struct Need {
  std::array<int64_t, 3> amounts{};
  Millis length{};

  bool operator==(const Need&) const = default;
  void lower_to(const Need& other) {
    for (size_t i = 0; i < amounts.size(); ++i) amounts[i] = std::min(amounts[i], other.amounts[i]);
    length = std::min(length, other.length);
  }
};

struct Bucket;
class WaitList;

// Whatever has one standing for all its jobs: a user, an association, a resource pool or a submission.
struct Standing {
  int64_t tier = 0;
  int64_t score = 0;
  int64_t tie = 0;
  bool operator==(const Standing&) const = default;
};

struct RankOwner {
  Standing standing;
  std::vector<std::pair<WaitList*, std::unique_ptr<Bucket>>> buckets;

  // Moves its waiters in every list.
  void set_standing(const Standing& next);
};

struct Waiter {
  OwnRank own_rank;
  RankOwner* rank_owner = nullptr;
  uint64_t tried_in = 0;  // the last pass in which it was found blocked
  // For its one entry in a list that is searched by need.
  Need need;
  Need least;

  Rank rank() const {
    const Standing& standing = rank_owner->standing;
    return {own_rank.tier + standing.tier,
            own_rank.score + standing.score,
            standing.tie,
            own_rank.preference,
            own_rank.submitted,
            own_rank.cluster,
            own_rank.proc,
            own_rank.serial};
  }
};

// A waiter's place in one list.
struct Entry : TreapNode<Entry> {
  bool by_need = false;
  Waiter* waiter = nullptr;
  Bucket* bucket = nullptr;

  bool before(const Entry& other) const { return waiter->own_rank < other.waiter->own_rank; }
  bool sum_up();
  WaitList* list() const;
};

// One owner's entries in one list.
struct Bucket : TreapNode<Bucket> {
  Rank rank;  // of its first entry
  Need least;
  Need need;
  Treap<Entry> entries;
  WaitList* list = nullptr;

  bool before(const Bucket& other) const { return rank < other.rank; }
  bool sum_up();
};

class WaitList {
 public:
  enum class Search { by_rank, by_need };

  WaitList() = default;
  explicit WaitList(Search search) : search_(search) {}

  // A waiter's rank and owner must not change while it has an entry in a list, nor its need if that is searched by it.
  void insert(Entry& entry, Waiter& waiter);
  // Does nothing if the entry is in no list.
  static void remove(Entry& entry);

  bool empty() const { return buckets_.empty(); }
  Waiter* first() const { return empty() ? nullptr : buckets_.first()->entries.first()->waiter; }
  std::vector<Waiter*> all() const;

  // The best waiter not tried in this pass whose need is met. `is_met` must hold for any need below one that it meets.
  template <class IsMet>
  Waiter* best(uint64_t pass, const IsMet& is_met) const {
    Waiter* found = nullptr;
    Rank found_rank;
    const auto promising = [&](const Bucket& bucket) { return is_met(bucket.least); };
    const auto has_one = [&](const Entry& entry) { return is_met(entry.waiter->least); };
    const auto take = [&](const Entry& entry) {
      if (entry.waiter->tried_in == pass || !is_met(entry.waiter->need)) return true;
      if (const Rank rank = entry.waiter->rank(); found == nullptr || rank < found_rank) {
        found = entry.waiter;
        found_rank = rank;
      }
      return false;
    };
    buckets_.visit(promising, [&](const Bucket& bucket) {
      if (found != nullptr && found_rank <= bucket.rank) return false;
      if (is_met(bucket.need)) bucket.entries.visit(has_one, take);
      return true;
    });
    return found;
  }

  // The best `most` of the waiters that `accepts`, best first.
  template <class Accepts>
  std::vector<Waiter*> best_few(size_t most, const Accepts& accepts) const {
    std::vector<Waiter*> found;
    const auto always = [](const auto&) { return true; };
    const auto by_rank = [](const Waiter* a, const Waiter* b) { return a->rank() < b->rank(); };
    buckets_.visit(always, [&](const Bucket& bucket) {
      if (found.size() == most && found.back()->rank() <= bucket.rank) return false;
      const size_t earlier = found.size();
      bucket.entries.visit(always, [&](const Entry& entry) {
        if (accepts(*entry.waiter)) found.push_back(entry.waiter);
        return found.size() < earlier + most;
      });
      std::inplace_merge(found.begin(), found.begin() + static_cast<ptrdiff_t>(earlier), found.end(), by_rank);
      found.resize(std::min(found.size(), most));
      return true;
    });
    return found;
  }

  // Where set, the list adds itself to `moved` when its first waiter may have changed, and sets `has_moved`.
  std::vector<WaitList*>* moved = nullptr;
  bool has_moved = false;

 private:
  friend struct RankOwner;

  void file(Bucket& bucket);
  void refile(Bucket& bucket);
  void note_move();

  Search search_ = Search::by_rank;
  Treap<Bucket> buckets_;
};

inline WaitList* Entry::list() const {
  return bucket == nullptr ? nullptr : bucket->list;
}

}  // namespace allot::negotiator::scheduling
