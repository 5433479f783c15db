#include "negotiator/core/history/limit_journal.h"

#include <algorithm>

#include "negotiator/core/history/limit_sums.h"

namespace allot::negotiator::history {

void LimitJournal::restore(const LimitLevels& levels) {
  if (levels.terms == LimitTerms{} && levels.parties.empty()) return;
  Series& restored = series(levels.id);
  restored.terms = levels.terms;
  restored.terms_since = levels.time;
  for (const PartyLevels& party : levels.parties) {
    Tally& counted = tally(restored, party.user, party.account);
    counted.recorded_used = party.used;
    counted.recorded_waiting = party.waiting;
    waiting_ = wrapping_sum(waiting_, party.waiting);
    change(counted);
  }
}

Series& LimitJournal::series(const LimitId& id) {
  auto& [key, found] = *series_.try_emplace(id).first;
  found.id = &key;
  return found;
}

Series* LimitJournal::find(const LimitId& id) {
  const auto found = series_.find(id);
  return found == series_.end() ? nullptr : &found->second;
}

void LimitJournal::add(Series& series, LimitChange change) {
  if (series.changes.empty()) changed_.push_back(&series);
  series.changes.push_back(std::move(change));
}

void LimitJournal::set_terms(Series& series, const LimitTerms& terms, RecordTime time) {
  if (series.terms == terms) return;
  series.terms = terms;
  series.terms_since = std::max(series.terms_since, time);
  add(series, {.time = series.terms_since, .terms = terms});
}

void LimitJournal::add_use(Series& series, const JobFacts& facts, Amount change, RecordTime time) {
  add(series, {time, facts.user, facts.account, change});
}

Tally& LimitJournal::tally(Series& series, const std::string& user, const std::string& account) {
  const auto [at, is_new] = series.tallies.try_emplace({user, account});
  if (is_new) at->second = {&series, {user, account}};
  return at->second;
}

PartyLevels& LimitJournal::change(Tally& tally) {
  if (!std::exchange(tally.touched, true)) touched_.push_back(&tally);
  return tally.levels;
}

void LimitJournal::record_tallies(RecordTime time) {
  for (Tally* tally : touched_) {
    const PartyLevels& levels = tally->levels;
    const Amount used = levels.used - std::exchange(tally->recorded_used, levels.used);
    const int64_t waiting = levels.waiting - std::exchange(tally->recorded_waiting, levels.waiting);
    tally->touched = false;
    waiting_ = wrapping_sum(waiting_, waiting);
    if (used != Amount{} || waiting != 0) add(*tally->series, {time, levels.user, levels.account, used, waiting});
  }
  touched_.clear();
}

int64_t LimitJournal::add_rows(std::vector<StoredRow>& rows) {
  if (!changed_.empty()) unwritten_.push_back({++serial_});
  for (Series* series : std::exchange(changed_, {}))
    unwritten_.back().limits.push_back({*series->id, std::exchange(series->changes, {})});
  for (const LimitChangeBatch& batch : unwritten_) rows.push_back({Table::limit_changes, "", wire::encode(batch)});
  return serial_;
}

std::vector<LimitChangeBatch> LimitJournal::unwritten() const {
  std::vector<LimitChangeBatch> batches = unwritten_;
  batches.push_back({serial_ + 1});
  for (const Series* series : changed_) batches.back().limits.push_back({*series->id, series->changes});
  return batches;
}

}  // namespace allot::negotiator::history
