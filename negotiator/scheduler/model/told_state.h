// A copy of what a scheduler has been told, and of the little that it remembers besides. It shares nothing that
// changes, so another thread may make a scheduler from it.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "config/rulebook.h"
#include "negotiator/scheduler/model/decisions.h"
#include "negotiator/scheduler/model/token_supply.h"
#include "schema/proto/usage.h"

namespace allot::negotiator {

// What a group has earned by waiting.
struct GroupStanding {
  int64_t promoted = 0;  // above 0, its place among those that have had an earmark
  std::optional<WallTime> ages_from;
};

struct ToldState {
  struct Group {
    std::string submitter;
    std::string demand;  // encoded, as a queue may have a million
    int64_t serial = 0;
    GroupStanding standing;
  };
  struct Running {
    Claim claim;
    bool stopping = false;
  };
  struct Host {
    Machine machine;
    bool open = false;
  };
  struct Use {
    UsageTotal total;
    int64_t serial = 0;
  };

  std::shared_ptr<const config::Rulebook> rules;
  WallTime now;
  std::deque<Host> hosts;
  std::deque<Use> usage;
  std::deque<Group> groups;
  std::deque<Running> claims;
  std::map<std::string, TokenSupply> supplies;
  bool counts_gpus_singly = false;
};

// How far Scheduler::copy_some() has come.
struct CopyCursor {
  struct InTable {
    size_t buckets = 0;
    size_t next = 0;
    bool done = false;
  };

  std::optional<std::string> host;
  std::optional<JobFacts> line;
  InTable groups;
  InTable claims;
};

}  // namespace allot::negotiator
