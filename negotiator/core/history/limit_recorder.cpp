#include "negotiator/core/history/limit_recorder.h"

#include <algorithm>
#include <utility>

namespace allot::negotiator::history {
namespace {

// After a crash, jobs count as having waited until the last write. So while any wait, there is one this often.
constexpr Seconds kMarkInterval{10};

}  // namespace

LimitRecorder::LimitRecorder(const Scheduler& scheduler, const Now& now)
    : clock_(RecordClock::beginning_at(now.wall, false)),
      catalogue_(journal_, clock_, scheduler, now),
      holdings(journal_, catalogue_, clock_, now),
      waits(journal_, catalogue_, scheduler),
      now_(now) {}

Status LimitRecorder::start(const std::vector<StoredRow>& rows, const std::vector<LimitLevels>& levels) {
  std::optional<StoredRecordClock> stored;
  bool has_run = false;
  for (const StoredRow& row : rows) {
    has_run = has_run || row.table == Table::submitters || row.table == Table::usage;
    if (row.table == Table::record_mark) {
      ALLOT_ASSIGN(mark_, read_row<RecordMark>(row));
    } else if (row.table == Table::record_clock) {
      ALLOT_ASSIGN(stored, read_row<StoredRecordClock>(row));
    }
  }
  clock_ = stored && !stored->segments.empty() ? RecordClock(*stored, mark_.time)
                                               : RecordClock::beginning_at(now_.wall, has_run);
  clock_.resume(now_);
  clock_changed_ = clock_.stored() != stored;
  mark_.resumed = clock_.now();

  journal_.restore_serial(mark_.serial);
  for (const LimitLevels& limit : levels) journal_.restore(limit);
  for (const StoredRow& row : rows) {
    if (row.table != Table::holdings) continue;
    ALLOT_ASSIGN(const StoredHolding holding, read_row<StoredHolding>(row));
    holdings.restore(holding, mark_.time);
  }
  started_ = true;
  review_caps();
  review_tokens();
  catalogue_.catch_up();
  // No job waited for a limit while there was no negotiator, and its queue will say whether it is still queued.
  journal_.record_tallies(mark_.time);
  return {};
}

void LimitRecorder::review_tokens() {
  if (started_) catalogue_.review_tokens();
}

void LimitRecorder::review_caps() {
  catalogue_.review_caps();
  holdings.recount();
}

void LimitRecorder::set_rules(std::shared_ptr<const config::Rulebook> rules, bool recounted) {
  catalogue_.set_rules(std::move(rules));
  if (!started_ || !recounted) return;
  for (auto& [id, series] : journal_.all()) {
    if (!series.whole_counter.empty()) continue;
    for (auto& [names, tally] : series.tallies) {
      if (tally.levels.used != Amount{}) journal_.change(tally).used = {};
    }
  }
  review_caps();
}

void LimitRecorder::follow_clock() {
  const bool stepped = clock_.follow(now_);
  clock_changed_ = clock_changed_ || stepped;
  if (stepped || now_.wall >= catalogue_.next_change().value_or(WallTime::max())) review_caps();
}

void LimitRecorder::count_in_queue(int64_t jobs) {
  journal_.change(journal_.tally(journal_.series(pool_series("queued")), "", "")).used += Amount::whole(jobs);
}

void LimitRecorder::count_queued(const config::Rule& rule, const JobFacts& facts, Amount change) {
  journal_.change(journal_.tally(catalogue_.series_of(rule, facts.user), facts.user, facts.account)).used += change;
}

void LimitRecorder::take_turn() {
  catalogue_.take_turn();
  journal_.record_tallies(clock_.now());
  if (journal_.has_waiting() && clock_.now() >= mark_.time + kMarkInterval) mark_is_due_ = true;
}

std::optional<BootTime> LimitRecorder::next_deadline() const {
  RecordTime next = catalogue_.next_deadline().value_or(kNotYet);
  if (const auto change = catalogue_.next_change()) next = std::min(next, clock_.now() + (*change - now_.wall));
  if (journal_.has_waiting() && !mark_is_due_) next = std::min(next, mark_.time + kMarkInterval);
  return next == kNotYet ? std::nullopt : std::optional(now_.boot + (next - clock_.now()));
}

void LimitRecorder::catch_up() {
  catalogue_.catch_up();
  journal_.record_tallies(clock_.now());
  mark_is_due_ = mark_is_due_ || journal_.has_waiting();
}

UnwrittenHistory LimitRecorder::unwritten() {
  catalogue_.catch_up();
  journal_.record_tallies(clock_.now());
  return {clock_, journal_.unwritten()};
}

void LimitRecorder::add_rows(std::vector<StoredRow>& rows) {
  if (std::exchange(clock_changed_, false)) rows.push_back({Table::record_clock, "", wire::encode(clock_.stored())});
  holdings.add_rows(rows);
  mark_.serial = journal_.add_rows(rows);
  mark_.time = clock_.now();
  mark_is_due_ = false;
  rows.push_back({Table::record_mark, "", wire::encode(mark_)});
}

void LimitRecorder::on_stored(bool succeeded) {
  holdings.on_stored(succeeded);
  if (succeeded) journal_.on_stored();
  clock_changed_ = clock_changed_ || !succeeded;
}

}  // namespace allot::negotiator::history
