// The owners of the core's state, for the parts that change several at once: the life of a job, and the calls.
#pragma once

#include <deque>

#include "submit/core/admission/pool_view.h"
#include "submit/core/base/identity.h"
#include "submit/core/base/turns.h"
#include "submit/core/queue/avoided_machines.h"
#include "submit/core/queue/job_ids.h"
#include "submit/core/queue/queue.h"
#include "submit/core/queue/receipts.h"
#include "submit/core/queue/task_numbers.h"
#include "submit/core/queue/token_wants.h"

namespace allot::submit {

// The most that one user's piece of work changes before it waits for a commit, or reads from the history at once.
inline constexpr int64_t kBlocksInACommit = 256;

// The call whose connection keeps an attached cluster alive.
struct Attachment {
  std::optional<CallId> holder;
  WallTime deadline{};  // with no holder, it is removed then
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
  JobIds ids{identity, counters, effects.changes};
  std::vector<CallId> awaiting_ids;
  TaskNumbers task_numbers{[this](int64_t cluster) { return queue.find_cluster(cluster) != nullptr; }};
  std::map<int64_t, Attachment> attachments;  // by cluster
  AvoidedMachines avoided{queue, now};
  TokenWants wants;
  std::deque<UsageRecord> usage;  // not yet on the negotiator's disk
  bool usage_wanted = false;
  bool connected = false;
  std::optional<std::string> disk_problem;

  // Dropped unless connected.
  void send(FromSubmitter message);
  // Tells the negotiator of the changed counts, which a later request may depend on.
  void flush_demand();
};

}  // namespace allot::submit
