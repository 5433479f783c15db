// A real submit daemon's core and a real scheduler, joined with no delay, on a clock that the test moves.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "negotiator/scheduler/scheduler.h"
#include "submit/core/submit_core.h"
#include "submit/store/queue_store.h"
#include "tools/client/job_listing.h"
#include "tools/simulate/replay.h"

namespace allot::tools {

// What one attempt of a job does.
struct Behaviour {
  Millis run{};
  int exit_code = 0;
  std::optional<Millis> gives_back_after;  // all its tokens
  std::optional<Millis> takes_after;       // one y, for which it stops
};

class RecordedPool {
 public:
  RecordedPool(const SimulatedPool& pool, std::function<Behaviour(JobId, int attempt)> behaviour);

  WallTime now() const { return now_.wall; }
  // Lets all that is due by then happen. It goes on to a millisecond in which nothing does, since a history does not
  // keep the order of events within one.
  void run_until(WallTime time);
  // Absent if it is refused.
  std::optional<int64_t> submit(const std::string& user, AdText ad, int64_t count);
  void act(const ActOnJobs& action);
  void set_outside(const std::string& token, Amount seats);
  void set_open(const std::string& machine, bool open);
  std::vector<ListedJobs> list(const ListJobs& request);

  int64_t preemptions = 0;

 private:
  struct Running {
    Claim claim;
    Behaviour behaviour;
    Millis left{};
  };

  std::vector<Answer> call(const Caller& caller, const Call& call);
  void settle();
  bool run_queue();
  void hear(const FromSubmitter& message);
  void hear(const Accept& accept);
  void hear(const AmendClaim& change);
  void work(ClaimId id);
  void end(ClaimId id, Outcome outcome);

  Now now_{WallTime{Seconds{1'800'000'000}}, {}};
  negotiator::Scheduler scheduler_;
  submit::QueueStore store_ = submit::QueueStore::open(":memory:").value();
  submit::SubmitCore core_{{"sub", "127.0.0.1:9"}, store_.load().value(), now_};
  std::function<Behaviour(JobId, int)> behaviour_;
  std::vector<ToSubmitter> to_queue_;
  std::map<ClaimId, GroupId> offers_;
  std::map<ClaimId, Running> running_;
  std::multimap<WallTime, std::pair<ClaimId, std::function<void()>>> events_;
  std::map<CallId, std::vector<Answer>> answers_;
  uint64_t last_call_ = 0;
};

}  // namespace allot::tools
