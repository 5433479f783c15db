#include "negotiator/scheduler/wait_list.h"

namespace allot::negotiator::scheduling {
namespace {

template <class Node>
void sum_up_needs(Node& node) {
  node.least = node.need;
  if (node.left != nullptr) node.least.lower_to(node.left->least);
  if (node.right != nullptr) node.least.lower_to(node.right->least);
}

auto bucket_in(Shelf& shelf, const WaitList* list) {
  return std::find_if(shelf.buckets.begin(), shelf.buckets.end(), [&](const auto& held) { return held.first == list; });
}

}  // namespace

void Entry::sum_up() {
  sum_up_needs(*this);
}

void Bucket::sum_up() {
  sum_up_needs(*this);
}

void Shelf::set_standing(const Standing& next) {
  if (next == standing) return;
  standing = next;
  for (const auto& [list, bucket] : buckets) {
    list->buckets_.erase(*bucket);
    list->shelve(*bucket);
  }
}

void WaitList::note_move() {
  if (moved != nullptr && !has_moved) moved->push_back(this);
  has_moved = true;
}

void WaitList::shelve(Bucket& bucket) {
  bucket.rank = bucket.entries.first()->waiter->rank();
  bucket.need = bucket.entries.root()->least;
  buckets_.insert(bucket);
  note_move();
}

void WaitList::insert(Entry& entry, Waiter& waiter, const Need& need) {
  Shelf& shelf = *waiter.shelf;
  if (const auto found = bucket_in(shelf, this); found != shelf.buckets.end()) {
    entry.bucket = found->second.get();
    buckets_.erase(*entry.bucket);
  } else {
    entry.bucket = shelf.buckets.emplace_back(this, std::make_unique<Bucket>()).second.get();
    entry.bucket->list = this;
  }
  entry.waiter = &waiter;
  entry.need = need;
  entry.bucket->entries.insert(entry);
  shelve(*entry.bucket);
}

void WaitList::remove(Entry& entry) {
  Bucket* bucket = std::exchange(entry.bucket, nullptr);
  if (bucket == nullptr) return;
  WaitList& list = *bucket->list;
  list.buckets_.erase(*bucket);
  bucket->entries.erase(entry);
  if (!bucket->entries.empty()) return list.shelve(*bucket);
  Shelf& shelf = *entry.waiter->shelf;
  std::swap(*bucket_in(shelf, &list), shelf.buckets.back());
  shelf.buckets.pop_back();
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
