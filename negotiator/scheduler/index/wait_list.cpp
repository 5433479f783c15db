#include "negotiator/scheduler/index/wait_list.h"

namespace allot::negotiator::scheduling {
namespace {

bool sum_up_needs(Need& least, const Need& own, const Need* left, const Need* right) {
  const Need before = std::exchange(least, own);
  if (left != nullptr) least.lower_to(*left);
  if (right != nullptr) least.lower_to(*right);
  return least != before;
}

Need least_in(const Bucket& bucket) {
  const Entry& root = *bucket.entries.root();
  return root.by_need ? root.waiter->least : Need{};
}

auto bucket_in(RankOwner& rank_owner, const WaitList* list) {
  return std::find_if(rank_owner.buckets.begin(), rank_owner.buckets.end(),
                      [&](const auto& held) { return held.first == list; });
}

}  // namespace

bool Entry::sum_up() {
  return by_need && sum_up_needs(waiter->least, waiter->need, left ? &left->waiter->least : nullptr,
                                 right ? &right->waiter->least : nullptr);
}

bool Bucket::sum_up() {
  return sum_up_needs(least, need, left ? &left->least : nullptr, right ? &right->least : nullptr);
}

void RankOwner::set_standing(const Standing& next) {
  if (next == standing) return;
  standing = next;
  for (const auto& [list, bucket] : buckets) {
    list->buckets_.erase(*bucket);
    list->file(*bucket);
  }
}

void WaitList::note_move() {
  if (moved != nullptr && !has_moved) moved->push_back(this);
  has_moved = true;
}

void WaitList::file(Bucket& bucket) {
  bucket.rank = bucket.entries.first()->waiter->rank();
  bucket.need = least_in(bucket);
  buckets_.insert(bucket);
  note_move();
}

void WaitList::refile(Bucket& bucket) {
  if (bucket.need == least_in(bucket) && bucket.rank == bucket.entries.first()->waiter->rank()) return note_move();
  buckets_.erase(bucket);
  file(bucket);
}

void WaitList::insert(Entry& entry, Waiter& waiter) {
  RankOwner& rank_owner = *waiter.rank_owner;
  const auto found = bucket_in(rank_owner, this);
  const bool is_first = found == rank_owner.buckets.end();
  entry.bucket = (is_first ? rank_owner.buckets.emplace_back(this, std::make_unique<Bucket>()) : *found).second.get();
  entry.bucket->list = this;
  entry.by_need = search_ == Search::by_need;
  entry.waiter = &waiter;
  entry.bucket->entries.insert(entry);
  is_first ? file(*entry.bucket) : refile(*entry.bucket);
}

void WaitList::remove(Entry& entry) {
  Bucket* bucket = std::exchange(entry.bucket, nullptr);
  if (bucket == nullptr) return;
  WaitList& list = *bucket->list;
  bucket->entries.erase(entry);
  if (!bucket->entries.empty()) return list.refile(*bucket);
  list.buckets_.erase(*bucket);
  RankOwner& rank_owner = *entry.waiter->rank_owner;
  std::swap(*bucket_in(rank_owner, &list), rank_owner.buckets.back());
  rank_owner.buckets.pop_back();
  list.note_move();
}

std::vector<Waiter*> WaitList::all() const {
  std::vector<Waiter*> waiters;
  const auto always = [](const auto&) { return true; };
  buckets_.visit(always, [&](const Bucket& bucket) {
    bucket.entries.visit(always, [&](const Entry& entry) {
      waiters.push_back(entry.waiter);
      return true;
    });
    return true;
  });
  return waiters;
}

}  // namespace allot::negotiator::scheduling
