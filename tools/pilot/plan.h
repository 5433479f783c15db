// When to send pilots, cancel them and give them up. Pure: a look at the pool and the cluster in, steps out.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "schema/proto/pilots.h"

namespace allot::tools {

struct ClusterJob {
  enum class State { queued, running, held };

  std::string id;
  State state = State::queued;
  std::string reason;    // the cluster's, for one that is queued
  bool blocked = false;  // that reason is more than waiting its turn
};
// By the pilot's name.
using ClusterQueue = std::map<std::string, ClusterJob>;

struct PilotMachine {
  bool responding = false;
  int64_t jobs = 0;
};

struct PilotLook {
  // Of the jobs that wait for a machine and would fit a pilot: how many, and how many pilots they would fill.
  int64_t waiting_jobs = 0;
  int64_t pilots_worth = 0;
  ClusterQueue queue;
  std::map<std::string, PilotMachine> machines;
};

struct PilotSteps {
  int64_t submit = 0;
  std::vector<ClusterJob> cancel;
  std::vector<Pilot> ended;         // gone from the cluster, and taken out of the book
  std::vector<std::string> forget;  // machines of ended pilots on which nothing can still be running
};

// Pilots that have not joined are at most as many as those that have, or one. So the site doubles while work waits,
// and work that turns out to wait for a limit costs one pilot.
PilotSteps plan_pilots(const PilotSite& site, PilotBook& book, const PilotLook& look, WallTime now);

// Waits twice as long after each failure in a row, up to half an hour.
void note_pilot_failure(const PilotSite& site, PilotBook& book, std::string problem, WallTime now);

// What the names of all the site's pilots start with.
std::string pilot_prefix(const PilotSite& site);

}  // namespace allot::tools
