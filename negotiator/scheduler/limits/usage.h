// How much each user, association and resource pool has used, with decay and with running jobs counted.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "negotiator/scheduler/limits/ledger.h"
#include "schema/proto/usage.h"

namespace allot::negotiator::scheduling {

struct Owner;

using config::TresSeconds;

// The key of UsageTotal::spending that counts toward a job's user and accounts. The others are names of a QoS.
inline const std::string kAssociations;

// What one attempt held, and when.
struct Holding {
  Tres charged;
  WallTime started;
  WallTime ended;
  int64_t joules = 0;  // spent evenly over that time
};

// Decayed billing seconds.
struct UsageMeter {
  double value = 0;  // as of `at`
  double rate = 0;   // the billing of its running jobs
  int64_t running = 0;
  WallTime at;
  int64_t serial = 0;   // in the order first seen
  std::string account;  // only an association has one
  std::string name;
  // An association's Fair Tree factor, and its commitment when that was worked out.
  double fair_share = 1;
  double ranked_at = 0;
};

// All the attempts with the same facts, whatever their time limits.
struct UsageLine {
  UsageTotal total;
  int64_t serial = 0;           // in the order first seen
  bool recorded = false;        // the total is one that the store has
  UsageMeter* party = nullptr;  // the one of the next two that it shares as
  UsageMeter* user = nullptr;
  UsageMeter* account = nullptr;
  UsageMeter* association = nullptr;
  UsageMeter* resource_pool = nullptr;
  std::map<ClaimId, Holding> unrecorded;  // released claims that count toward a budget
  std::vector<Charge> spent;
  std::weak_ptr<Owner> owner;  // as the order last found it

  // The last reset of its user's and accounts' use.
  WallTime since() const { return total.spending.at(kAssociations).since; }
};

// The billing for each second that fair share counts, which the QoS may scale.
double fair_share_rate(const config::Rulebook& rules, const JobFacts& facts, double billing);

class Usage {
 public:
  void set_half_life(Seconds half_life, WallTime now);
  // No earlier use counts on a line that is made from now on.
  void set_period_start(WallTime start) { period_start_ = start; }
  WallTime period_start() const { return period_start_; }

  UsageLine& line_for(const JobFacts& facts);
  std::map<JobFacts, UsageLine>& lines() { return lines_; }
  // In the order first seen.
  std::deque<UsageMeter>& meters() { return meters_; }
  // The users, and the accounts that jobs have named as their accounting group.
  const std::set<std::pair<std::string, UsageMeter*>>& parties() const { return parties_; }
  UsageMeter& association(const std::string& account, const std::string& user);

  // A claim counts from begin(), stops growing at end(), and is taken out again by forget(), which gives its line.
  void begin(ClaimId claim, UsageLine& line, double rate, WallTime started, WallTime now);
  // False if the claim was not counting.
  bool end(ClaimId claim, WallTime now);
  UsageLine* forget(ClaimId claim, WallTime now);

  void record(UsageLine& line, const UsageRecord& record, double rate);
  void restore(UsageLine& line, const UsageTotal& total);
  // Its claims count from its since() once each has begun again.
  void clear(UsageLine& line);
  // The clock has been stepped by so much, and no time has passed: nothing is to decay or accrue for it.
  void shift(Millis step);

  double used(const UsageMeter& meter, WallTime now) const;
  // What jobs are ordered by: use so far, and the next minute of those that run, so that a grant counts at once.
  double committed(const UsageMeter& meter, WallTime now) const;
  // Grows with committed(), and stands still under decay alone, so that values from different times compare.
  double standing(const UsageMeter& meter, WallTime now, WallTime epoch) const;

  // The part of any use that is left after so long.
  double decay(Millis length) const;
  // What one unit, held from `from` until `until`, has decayed to by `at`.
  double worth(WallTime from, WallTime until, WallTime at) const;

 private:
  struct Accrual {
    UsageLine* line = nullptr;
    double rate = 0;
    WallTime started;
    WallTime ended = kForever;
  };

  UsageMeter& new_meter(const std::string& account, const std::string& name);
  void advance(UsageMeter& meter, WallTime now) const;
  void credit(UsageLine& line, double rate, WallTime from, WallTime until);
  void change_rate(UsageLine& line, double rate, int64_t jobs, WallTime now);

  double half_life_seconds_ = 0;  // 0 is no decay
  WallTime period_start_;
  std::deque<UsageMeter> meters_;
  std::set<std::pair<std::string, UsageMeter*>> parties_;
  std::map<std::string, UsageMeter*> users_;
  std::map<std::string, UsageMeter*> accounts_;
  std::map<std::string, UsageMeter*> resource_pools_;
  std::map<std::pair<std::string, std::string>, UsageMeter*> associations_;
  std::map<JobFacts, UsageLine> lines_;
  std::unordered_map<ClaimId, Accrual> accruals_;
};

}  // namespace allot::negotiator::scheduling
