// The totals that rules are tested against, and what each kind of job adds to them.
#pragma once

#include <forward_list>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "config/rulebook.h"
#include "negotiator/scheduler/index/timeline.h"

namespace allot::negotiator::scheduling {

struct CounterWaits;

// Amounts are in ticks.
struct Counter {
  Total elsewhere = 0;    // a budget's past use, or a token's seats outside the pool
  Total reclaimable = 0;  // the part of occupancy.held whose claims may be preempted, or are stopping
  Total stopping = 0;
  CounterWaits* waits = nullptr;  // null until a job has waited on it
  bool token = false;
  bool planned = false;   // a token with a maximum, whose tenants are listed
  bool unprobed = false;  // its probe has not answered yet
  bool preempts = false;  // NAME_LIMIT_PREEMPTS
  Occupancy occupancy;
  std::forward_list<config::Rule> rules;  // each that has gated it, to word a wait with

  int64_t used() const { return narrowed(occupancy.held + elsewhere); }
  // `excess` is what a job wants, less the maximum.
  bool has_room_for(int64_t excess) const { return !unprobed && used() + excess <= 0; }
  // Once claims that hold `freed` have ended.
  int64_t room(int64_t maximum, Total freed = 0) const {
    return narrowed((unprobed ? 0 : maximum - occupancy.held - elsewhere) + freed);
  }
};

struct Charge {
  Counter* counter = nullptr;
  int64_t amount = 0;
  bool operator==(const Charge&) const = default;
};

struct Gate {
  Counter* counter = nullptr;
  int64_t wanted = 0;
  int64_t maximum = 0;
  const config::Rule* rule = nullptr;

  bool is_shut() const { return wanted > counter->room(maximum); }
  // No job's end will open it.
  bool is_stuck() const { return wanted > counter->room(maximum, counter->occupancy.held); }
  bool opens_by_preempting() const { return wanted <= counter->room(maximum, counter->reclaimable); }
  Blocker blocker() const;
  bool operator==(const Gate&) const = default;
};

// What one job is charged and must pass, given its facts and all that it is given.
struct Charges {
  std::vector<Charge> items;        // each counter once
  std::vector<Gate> gates;          // caps, then tokens
  std::vector<Blocker> impossible;  // the rules that it breaks alone
  double billing = 0;
  bool budgeted = false;

  // The gate to wait at: a cap before a token.
  const Gate* shut_gate() const;
  int64_t amount_on(const Counter& counter) const;
  bool operator==(const Charges&) const = default;
};
using ChargesPtr = std::shared_ptr<const Charges>;

class Ledger {
 public:
  // Forgets every counter. No charges that it gave may be used afterwards.
  void reset(const config::Rulebook& rules);

  // For rules that give every job the same charges as the last.
  void charge_by(const config::Rulebook& rules) { rules_ = &rules; }

  ChargesPtr charges_for(const JobFacts& facts, const Tres& charged, WallTime now);
  Counter& counter_for(const config::Rule& rule);
  Counter* find(const std::string& name);
  std::unordered_map<std::string, Counter>& counters() { return counters_; }

  // Returns the token's counter, or null if it has none yet.
  Counter* set_outside_use(const std::string& token, Amount seats);
  std::optional<Amount> outside_use(const std::string& token) const;

 private:
  const config::Rulebook* rules_ = nullptr;
  std::unordered_map<std::string, Counter> counters_;
  std::map<std::string, Amount> outside_;
};

}  // namespace allot::negotiator::scheduling
