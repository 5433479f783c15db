// Each limit as it now stands, and the changes to it that are not on disk yet.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "negotiator/core/history/record_clock.h"
#include "negotiator/core/stored_row.h"

namespace allot::negotiator::history {

struct Series;

// What is counted for one user in one account, apart from claims: waiting jobs, queued jobs and a budget's total. It
// may change many times in a turn, and is recorded once at the end.
struct Tally {
  Series* series = nullptr;
  PartyLevels levels;
  Amount recorded_used;
  int64_t recorded_waiting = 0;
  bool touched = false;
};

// One limit. It and its tallies stay where they are in memory.
struct Series {
  const LimitId* id = nullptr;
  LimitTerms terms;
  RecordTime terms_since{};
  int64_t confirmed_in = 0;   // the last policy that is known to have it
  std::string whole_counter;  // empty unless its total is read from the scheduler
  std::vector<LimitChange> changes;
  std::map<std::pair<std::string, std::string>, Tally> tallies;
};

class LimitJournal {
 public:
  // Carries on from what is stored. Every tally starts from nothing.
  void restore(const LimitLevels& levels);
  void restore_serial(int64_t serial) { serial_ = serial; }

  Series& series(const LimitId& id);
  Series* find(const LimitId& id);
  std::map<LimitId, Series>& all() { return series_; }

  void set_terms(Series& series, const LimitTerms& terms, RecordTime time);
  void add_use(Series& series, const JobFacts& facts, Amount change, RecordTime time);
  Tally& tally(Series& series, const std::string& user, const std::string& account);
  // The caller may change the figures until the next record_tallies().
  PartyLevels& change(Tally& tally);
  void record_tallies(RecordTime time);
  bool has_waiting() const { return waiting_ != 0; }

  bool dirty() const { return !changed_.empty() || !unwritten_.empty(); }
  // Adds a row for each batch that is not on disk, and returns the serial of the last. One write is made at a time.
  int64_t add_rows(std::vector<StoredRow>& rows);
  void on_stored() { unwritten_.clear(); }
  // The last has a serial that no batch on disk can have until it holds all the same changes.
  std::vector<LimitChangeBatch> unwritten() const;

 private:
  void add(Series& series, LimitChange change);

  std::map<LimitId, Series> series_;
  std::vector<Series*> changed_;
  std::vector<Tally*> touched_;
  std::vector<LimitChangeBatch> unwritten_;
  int64_t serial_ = 0;
  int64_t waiting_ = 0;
};

}  // namespace allot::negotiator::history
