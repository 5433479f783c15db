// The parts of Scheduler by which a forecast copies one, and makes another like it.
#include "negotiator/scheduler/cycle/scheduler_state.h"
#include "negotiator/scheduler/scheduler.h"
#include "schema/wire/answer.h"

namespace allot::negotiator {
namespace {

// Under a millisecond's work.
constexpr int64_t kCopiedInATurn = 256;
constexpr int64_t kBucketsInAnItem = 16;

template <class Map, class Key, class Copy>
bool copy_in_order(const Map& map, std::optional<Key>& last, int64_t& left, const Copy& copy) {
  for (auto at = last ? map.upper_bound(*last) : map.begin(); at != map.end(); ++at) {
    if (--left < 0) return false;
    copy(at->second);
    last = at->first;
  }
  return true;
}

// A table that has grown has moved its entries, so it is copied again from the start.
template <class Table, class Items, class Copy>
bool copy_by_bucket(const Table& table, CopyCursor::InTable& at, int64_t& left, Items& items, const Copy& copy) {
  if (at.done) return true;
  if (std::exchange(at.buckets, table.bucket_count()) != table.bucket_count()) {
    at.next = 0;
    items.clear();
  }
  for (; at.next < at.buckets && !table.empty(); ++at.next) {
    if (at.next % kBucketsInAnItem == 0) --left;
    if (left <= 0) return false;
    for (auto entry = table.begin(at.next); entry != table.end(at.next); ++entry, --left)
      items.push_back(copy(entry->second));
  }
  return at.done = true;
}

}  // namespace

bool Scheduler::copy_some(ToldState& copy, CopyCursor& cursor, WallTime now) const {
  using namespace scheduling;
  copy.rules = state_->context.rules;
  copy.now = now;
  copy.supplies = state_->ledger.supplies();
  copy.counts_gpus_singly = state_->hosts.counts_gpus_singly();
  int64_t left = kCopiedInATurn;
  const auto host = [&](const Host& known) { copy.hosts.push_back({known.machine, known.open}); };
  const auto line = [&](const UsageLine& known) { copy.usage.push_back({known.total, known.serial}); };
  const auto group = [&](const Group& known) {
    return ToldState::Group{known.submitter(),
                            wire::encode(demand_of(known, state_->hosts)),
                            known.serial,
                            {known.promoted, known.ages_from}};
  };
  const auto claim = [](const RunningClaim& known) { return ToldState::Running{known.claim, known.stopping}; };
  // Claims come last, so a job that starts meanwhile is counted twice rather than not at all.
  return copy_in_order(state_->hosts.all(), cursor.host, left, host) &&
         copy_in_order(state_->usage.lines(), cursor.line, left, line) &&
         copy_by_bucket(state_->groups.all(), cursor.groups, left, copy.groups, group) &&
         copy_by_bucket(state_->claims.all(), cursor.claims, left, copy.claims, claim);
}

void Scheduler::count_gpus_singly() {
  state_->hosts.count_gpus_singly();
}

void Scheduler::restore_standing(const GroupKey& key, const GroupStanding& standing) {
  scheduling::Group& group = *state_->groups.find(key);
  if (standing.ages_from) group.ages_from = *standing.ages_from;
  if (standing.promoted > 0) state_->groups.promote(group);
}

std::vector<GroupKey> Scheduler::line(WallTime now) const {
  std::vector<GroupKey> keys;
  for (const scheduling::Candidate* candidate : state_->advance_to(now).groups.in_order())
    keys.push_back(candidate->group->key());
  return keys;
}

}  // namespace allot::negotiator
