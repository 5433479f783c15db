// The real scheduler on a simulated clock, with just enough of a queue around it: admission, ends and requeues.
#pragma once

#include <functional>
#include <map>

#include "negotiator/scheduler/scheduler.h"
#include "tests/unit/policy/site.h"

namespace allot::testing {

class SimulatedPool {
 public:
  struct Submission {
    Job job;
    Demand demand;  // its count is the jobs that wait
    Blocker reason;
    int preemptions = 0;
  };
  struct Running {
    Claim claim;
    size_t submission = 0;
  };

  // Every machine of the configuration is up.
  explicit SimulatedPool(Site given);

  // Queues the jobs without a cycle.
  std::optional<Refusal> offer(const Job& job);
  // The job must be admitted. Runs cycles, and gives its place in `submissions`.
  size_t submit(const Job& job);
  // Gives the waiting jobs of a submission another request, if the policy admits it.
  void edit(size_t submission, const Job& job);
  // After a change to `site`.
  void reload();
  // Cycles until nothing more is decided. Victims end at once, and are requeued.
  void settle();
  void pass(Seconds length);
  void end(ClaimId claim, bool requeue = false);
  // Ends `count` of a submission's running jobs, the oldest first.
  void finish(size_t submission, int count = 1);

  int running_jobs(size_t submission) const;
  int64_t held(std::string_view resource, const std::function<bool(const JobFacts&)>& counts) const;
  int64_t gpus_of(std::string_view user) const;
  const Blocker& reason(size_t submission) const { return submissions.at(submission).reason; }

  Site site;
  negotiator::Scheduler scheduler;
  std::vector<Submission> submissions;
  std::map<ClaimId, Running> running;
  std::map<JobFacts, UsageTotal> usage;
  std::map<JobFacts, int64_t> joules;  // of the attempts that have ended
  // Called before the claim is listed in `running`.
  std::function<void(const Claim&)> on_grant;

 private:
  std::optional<WallTime> end_of(const Running& job) const;
  void send(size_t submission);

  int64_t usage_serial_ = 0;
};

}  // namespace allot::testing
