// Keeps the lasting record of every limit: its maximum, its use inside and outside the pool, and the jobs that wait.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "negotiator/core/history/holdings.h"
#include "negotiator/core/history/limit_waits.h"
#include "negotiator/core/history/unwritten_history.h"

namespace allot::negotiator::history {

// It only notes changes, each at the cost of the limits that it concerns. The store sums them, off the loop.
class LimitRecorder {
  RecordClock clock_;
  LimitJournal journal_;
  LimitCatalogue catalogue_;

 public:
  LimitRecorder(const Scheduler& scheduler, const Now& now);
  LimitRecorder(const LimitRecorder&) = delete;

  Holdings holdings;
  LimitWaits waits;

  // Once, after set_rules() and before all else.
  Status start(const std::vector<StoredRow>& rows, const std::vector<LimitLevels>& levels);
  // `recounted` is false if they count every job as the last did. Otherwise every queued job is to be counted again.
  void set_rules(std::shared_ptr<const config::Rulebook> rules, bool recounted);
  // Before each event.
  void follow_clock();
  // After set_rules(), and when a licence server or a probe has been heard from.
  void review_tokens();
  void count_in_queue(int64_t jobs);
  // For a cap on queued jobs.
  void count_queued(const config::Rule& rule, const JobFacts& facts, Amount change);

  // At the end of each turn.
  void take_turn();
  std::optional<BootTime> next_deadline() const;
  // Finishes what take_turn() spreads over time, and has the next write say that the record is whole until now.
  void catch_up();
  UnwrittenHistory unwritten();

  bool dirty() const { return mark_is_due_ || clock_changed_ || journal_.dirty() || holdings.dirty(); }
  // For one transaction. The next call must follow on_stored().
  void add_rows(std::vector<StoredRow>& rows);
  void on_stored(bool succeeded);

 private:
  void review_caps();

  const Now& now_;
  RecordMark mark_;
  bool started_ = false;
  bool mark_is_due_ = false;
  bool clock_changed_ = false;
};

}  // namespace allot::negotiator::history
