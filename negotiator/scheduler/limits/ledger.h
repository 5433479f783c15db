// The totals that rules are tested against, and what each kind of job adds to them.
#pragma once

#include <forward_list>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "config/rulebook.h"
#include "negotiator/scheduler/index/timeline.h"
#include "negotiator/scheduler/model/token_supply.h"

namespace allot::negotiator::scheduling {

struct CounterWaits;

// Amounts are in ticks.
struct Counter {
  Total elsewhere = 0;    // a budget's past use, or a token's seats outside the pool
  Total reclaimable = 0;  // the part of occupancy.held whose claims may be preempted, or are stopping
  Total stopping = 0;
  CounterWaits* waits = nullptr;  // null until a job has waited on it
  bool token = false;
  bool planned = false;     // a token with a maximum, whose tenants are listed
  bool preempts = false;    // NAME_LIMIT_PREEMPTS
  bool recalls = false;     // and NAME_LIMIT_SHARES, so that a share may take back the seats that it lent
  bool by_machine = false;  // a cap on `node`, which counts each of `machines` once
  std::map<std::string, int64_t> machines;  // each with the number of claims on it
  Occupancy occupancy;

  std::forward_list<config::Rule> rules;   // each that has gated it, to word a wait with
  const config::Rule* own_rule = nullptr;  // a token's, which has its NAME_LIMIT
  const TokenSupply* supply = nullptr;     // null unless a licence server or a probe reports on it

  int64_t used() const { return narrowed(occupancy.held + elsewhere); }
  // A token's: the lower of its NAME_LIMIT and what its server issues. It can change between two cycles.
  std::optional<Amount> maximum() const;
  bool is_closed() const { return supply != nullptr && supply->closed; }
  // How much of the configured maximum the pool's running jobs cannot have: what is used elsewhere or is not issued.
  Total unavailable() const { return supply == nullptr ? elsewhere : withheld_by_server(); }
  // `excess` is what a job wants, less the configured maximum.
  bool has_room_for(int64_t excess) const { return occupancy.held + occupancy.kept + unavailable() + excess <= 0; }
  // Under a configured maximum, once claims that hold `freed` have ended.
  int64_t room(int64_t configured, Total freed = 0) const {
    return narrowed(configured - occupancy.held - occupancy.kept - unavailable() + freed);
  }

 private:
  Total withheld_by_server() const;
};

struct Charge {
  Counter* counter = nullptr;
  int64_t amount = 0;
  bool operator==(const Charge&) const = default;
};

struct Gate {
  Counter* counter = nullptr;
  int64_t wanted = 0;
  int64_t maximum = 0;  // as configured; the counter takes off what a licence server does not issue
  const config::Rule* rule = nullptr;

  bool is_shut() const { return wanted > counter->room(maximum); }
  // No job's end will open it.
  bool is_stuck() const { return wanted > counter->room(maximum, counter->occupancy.held + counter->occupancy.kept); }
  bool opens_by_preempting() const { return wanted <= counter->room(maximum, counter->reclaimable); }
  Blocker blocker() const;
  bool operator==(const Gate&) const = default;
};

// What one job is charged and must pass, given its facts and all that it is given.
struct Charges {
  std::vector<Charge> items;  // each counter once
  std::vector<Gate> gates;    // caps, then tokens
  std::vector<Gate>
      machine_gates;  // caps on `node`: while one is shut, the job may still join the machines that it counts
  std::vector<Blocker> impossible;  // the rules that it breaks alone
  double billing = 0;
  bool budgeted = false;

  // The gate to wait at: a cap before a token.
  const Gate* shut_gate() const;
  int64_t amount_on(const Counter& counter) const;
  // Whether it needs more than one seat of the tokens that have a maximum, which may never come free together.
  bool is_wide_in_tokens() const;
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

  // Returns the token's counter, or null if it has none yet or nothing has changed.
  Counter* set_supply(const std::string& token, TokenSupply supply);
  // Null unless a licence server or a probe reports on the token. It is closed until set_supply().
  const TokenSupply* supply_of(const std::string& token);
  const std::map<std::string, TokenSupply>& supplies() const { return supplies_; }
  // The token's rule, with the maximum that holds now.
  config::Rule in_force(config::Rule rule);

 private:
  const config::Rulebook* rules_ = nullptr;
  std::unordered_map<std::string, Counter> counters_;
  std::map<std::string, TokenSupply> supplies_;  // none is ever erased, since counters point to them
};

}  // namespace allot::negotiator::scheduling
