// The submit daemon's part in a replay: which jobs may start, in groups of like jobs, and what each has waited for.
#pragma once

#include <map>
#include <set>
#include <string>

#include "negotiator/scheduler/scheduler.h"
#include "tools/simulate/workload.h"

namespace allot::tools {

inline const std::string kReplayQueue = "log";

struct WaitCause {
  std::string text;
  std::string token;  // if that is what it is

  auto operator<=>(const WaitCause&) const = default;
};
using WaitsByCause = std::map<WaitCause, Millis>;

// Jobs are named by their place in the workload. The scheduler hears of changes only at tell().
class ReplayQueue {
 public:
  ReplayQueue(const Workload& workload, negotiator::Scheduler& scheduler, const WallTime& now)
      : workload_(workload), scheduler_(scheduler), now_(now) {}

  // `demand` is of this one job.
  void add(size_t job, const Demand& demand);
  // The scheduler has taken one off the group's count.
  void on_offered(GroupId id);
  // The job that is to have the group's grant, which now counts as running. Absent if its own cap forbids that.
  std::optional<size_t> take_for(GroupId id, WaitsByCause& waited);
  void withdraw(size_t job);
  void on_ended(size_t job);
  void on_reason(GroupId id, WaitCause cause);
  void tell();

  int64_t waiting() const { return std::ssize(places_); }
  // Null unless it waits here.
  const WaitCause* cause_of(size_t job) const;

 private:
  struct Member {
    size_t job = 0;
    WaitsByCause before;  // what the group had waited when it joined
  };
  struct LikeJobs {
    std::string key;
    Demand demand;  // its count is as the scheduler has it
    bool told = false;
    const QueueDetails* details = nullptr;  // of one of them
    std::map<int64_t, Member> members;      // by proc
    WaitCause cause;
    WallTime since{};
    WaitsByCause waited;
  };
  struct Throttle {
    int64_t running = 0;
    std::set<GroupId> groups;
  };

  int64_t startable(const LikeJobs& group);
  void count_wait(LikeJobs& group) const;
  void count_running(size_t job, int64_t change);

  const Workload& workload_;
  negotiator::Scheduler& scheduler_;
  const WallTime& now_;
  std::map<GroupId, LikeJobs> groups_;
  std::map<std::string, GroupId> by_key_;
  std::map<size_t, std::pair<GroupId, int64_t>> places_;
  std::map<std::string, Throttle> throttles_;
  std::set<GroupId> changed_;
  uint64_t last_group_ = 0;
};

}  // namespace allot::tools
