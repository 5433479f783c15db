// All that a forecast starts from: the scheduler's copy, joined with what the submit daemons know of waiting jobs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "negotiator/scheduler/scheduler.h"
#include "schema/proto/forecast.h"

namespace allot::negotiator::forecast {

// As the negotiator's loop gathers it, with nothing decoded.
struct PoolCopy {
  ToldState told;
  Tres issued;                                              // by licence servers
  std::map<std::string, std::vector<std::string>> waiting;  // the WaitingLists of each submit daemon that answered
  std::vector<std::string> notes;
};

// Like jobs, which start in the order of their procs: a group, or a block that does not yet wait for the pool.
struct Batch {
  std::string submitter;
  Demand demand;  // its count is that of `procs`, less `offered`
  GroupStanding standing;
  std::vector<ProcRange> procs;
  int64_t offered = 0;  // so many of the first have a claim on its way
  int64_t max_running = 0;
  WallTime not_before{};
  std::vector<AwaitedJobs> awaited;
  bool awaits_any = false;
  std::string stuck;

  bool waits_for_pool(WallTime now) const { return stuck.empty() && awaited.empty() && not_before <= now; }
  // How many of `procs` come before this one, if it is among them.
  std::optional<int64_t> ordinal_of(int64_t proc) const;
};

struct Backlog {
  ToldState told;  // without its groups, and with its usage in the order first seen
  Tres issued;
  std::vector<Batch> batches;  // in the order in which they arrived
  std::multimap<std::string, SharedCap> shared_caps;
  std::vector<std::string> notes;

  // The rules that the pool would have under another policy.
  std::shared_ptr<const config::Rulebook> rules_under(Policy policy) const;
};

// The procs of a submit daemon that has not answered are taken to follow each group's first.
Backlog join_backlog(PoolCopy copy);
// Of a scheduler alone, copied in one go.
Backlog backlog_of(const Scheduler& scheduler, WallTime now);

}  // namespace allot::negotiator::forecast
