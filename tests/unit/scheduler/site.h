// A scheduler with its policy, machines and clock, for tests that read as a story.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "negotiator/scheduler/scheduler.h"
#include "schema/proto/account_calls.h"

namespace allot::negotiator::test {

using namespace std::chrono_literals;

inline constexpr WallTime kStart{Seconds{1'800'000'000}};

struct Job {
  std::string user = "alice";
  int64_t count = 1;
  std::string size = "cpu=1";  // on each machine
  std::string tokens;          // as in "db:2,matlab"
  std::optional<Seconds> time;
  std::string partition;
  std::string qos = "normal";
  std::string account = "root";
  std::string pool;
  std::string reservation;
  int64_t priority = 0;
  Request more;  // its other fields
};

// One machine for each NodeName= name, as an agent would describe it.
std::vector<Machine> machines_of(const Settings& settings);
Settings settings_of(const std::string& config);
Demand demand_for(const Job& job, int64_t number, WallTime now);

// Jobs are named by their group, which is numbered from 1 and is also their cluster.
class Site {
 public:
  explicit Site(const std::string& config);

  // Applies one command, in sacctmgr's words unless the entity has none there.
  void add(Entity entity, const std::string& name, const std::string& fields = "");
  // Whether it rebuilt the scheduler's state.
  bool reload();

  // These three cycle afterwards.
  int64_t submit(const Job& job);
  // Ends the group's oldest running job.
  void end(int64_t group);
  // Stops at each deadline on the way, and ends no job.
  void wait(Millis length);

  int64_t enqueue(const Job& job);
  void release(ClaimId id);
  void remove(int64_t group);
  void set_open(const std::string& machine, bool open);
  // Until the scheduler has no more to do now.
  void cycle();

  int64_t running(int64_t group) const;
  std::vector<Claim> claims_of(int64_t group) const;
  // The machines of its running jobs, in order of start: "n1 n2".
  std::string where(int64_t group) const;
  std::string reason(int64_t group) const { return reasons.contains(group) ? reasons.at(group).slurm_reason : ""; }
  Explanation why(int64_t group, int64_t ahead = 0) const;
  // The groups of the victims that have not yet been released: "1 1 2".
  std::string victim_groups() const;
  void release_victims();
  // What runs and what waits, for a failure to show.
  std::string state() const;

  Policy policy;
  WallTime now = kStart;
  std::shared_ptr<const config::Rulebook> rules;
  std::unique_ptr<Scheduler> scheduler;
  std::map<int64_t, Demand> demands;  // with their counts as they now are
  std::map<ClaimId, Claim> claims;
  std::map<int64_t, Blocker> reasons;
  std::map<ClaimId, StopClaim> victims;
  std::map<uint64_t, std::optional<Refusal>> verdicts;  // on requests for tokens
  std::set<std::string> closed;
  std::vector<Claim> granted;  // all, in order
  bool recounts = true;
};

}  // namespace allot::negotiator::test
