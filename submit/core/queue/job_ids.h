// The ids that this submit daemon may give to clusters, and what it knows of the pool's other queues.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "schema/base/result.h"
#include "submit/core/base/effects.h"
#include "submit/core/base/identity.h"

namespace allot::submit {

// Until a negotiator has sent it a directory, it numbers on by itself, as release 0.1.0 does. Its ids only rise.
class JobIds {
 public:
  JobIds(const Identity& identity, const QueueCounters& counters, Changes& changes)
      : identity_(identity), counters_(counters), changes_(changes) {}

  void restore(QueueDirectory stored) { directory_ = std::move(stored); }
  void on_directory(QueueDirectory told);
  void on_disconnected();

  // Absent if its leases are spent.
  std::optional<int64_t> next(int64_t first_job_id) const;
  // Why a submission cannot wait for more, if it cannot.
  std::optional<Error> why_none_will_come() const;
  // What to ask the negotiator now, if anything.
  std::optional<WantJobIds> take_want(int64_t first_job_id);

  const QueueDirectory& directory() const { return directory_; }
  IdRange task_lane() const;
  // The other submit daemon that has this cluster or task. Empty if it is this one.
  Result<std::string> other_queue_of(int64_t number) const;
  // The id may be from a lease that it has not heard of.
  bool may_be_news(int64_t number) const;
  // The id was its own to give, and it has given that or a later one.
  bool has_passed(int64_t number) const;

 private:
  const QueueEntry* own() const;
  int64_t spent(int64_t first_job_id) const;

  const Identity& identity_;
  const QueueCounters& counters_;
  Changes& changes_;
  QueueDirectory directory_;
  bool heard_ = false;                                // a directory, in this session
  std::optional<std::pair<int64_t, int64_t>> asked_;  // in this session, at that floor and that end of its leases
};

}  // namespace allot::submit
