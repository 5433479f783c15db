// The state that every part of the core works on.
#pragma once

#include <deque>

#include "submit/core/pool_view.h"
#include "submit/core/queue.h"
#include "submit/core/submit_core.h"
#include "submit/core/turns.h"

namespace allot::submit {

// The most that one user's piece of work changes before it waits for a commit, or reads from the history at once.
inline constexpr int64_t kBlocksInACommit = 256;

// The cluster numbers given out lately, so that a submission that is sent again is known.
class Receipts {
 public:
  void add(const Receipt& receipt);
  const Receipt* find(int64_t cluster) const;
  const Receipt* find(uint32_t uid, const std::string& idempotency_key) const;
  // Zero while none has been forgotten.
  int64_t forgotten_below() const { return forgotten_below_; }

 private:
  std::map<int64_t, Receipt> by_cluster_;
  std::map<std::pair<uint32_t, std::string>, int64_t> by_key_;
  int64_t forgotten_below_ = 0;
};

// The call whose connection keeps an attached cluster alive.
struct Tether {
  std::optional<CallId> holder;
  WallTime deadline{};  // with no holder, it is removed then
};

// The machines that a submission's waiting jobs keep off.
struct AvoidedMachines {
  std::set<std::string> names;
  WallTime until{};
};

struct Context {
  Context(Identity own, Now start) : identity(std::move(own)), now(start) {}

  Identity identity;
  Now now;
  Effects effects;
  QueueCounters counters;
  PoolView pool;
  Queue queue{identity.name, now, counters, effects.changes};
  Turns turns;
  LinkRoom link;
  Receipts receipts;
  std::map<int64_t, Tether> tethers;           // by cluster
  std::map<int64_t, AvoidedMachines> avoided;  // by cluster
  std::deque<UsageRecord> usage;               // not yet on the negotiator's disk
  bool usage_wanted = false;
  bool connected = false;
  std::optional<std::string> disk_problem;

  // Dropped unless connected.
  void send(FromSubmitter message);
  // Tells the negotiator of the changed counts, which a later request may depend on.
  void flush_demand();
};

}  // namespace allot::submit
