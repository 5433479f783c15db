// Keeps its own table of live processes, and throws at the first broken promise. It reads the policy's maximums, and
// never a counter.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>

#include "schema/proto/agent_link.h"
#include "schema/proto/policy.h"
#include "schema/proto/usage.h"
#include "tests/simulation/timeline.h"

namespace allot::faults {

inline constexpr int64_t kCpusOfAMachine = 4;

// Like jobs, as their user asked for them. Each process is given the index of its submission as its argument.
struct Submission {
  std::string submitter = "s1";
  std::string user = "alice";
  std::string account = "physics";
  std::string qos = "normal";
  std::string partition = "main";
  std::string machine;  // the only one that it may run on, if set
  int64_t count = 1;
  int64_t cpus = 1;
  int64_t machines = 1;
  std::map<std::string, int64_t> tokens;
  Millis run_time = Seconds{2};
  Millis dying_time{};  // after it is asked to stop
  std::optional<Seconds> time_limit;

  std::optional<int64_t> cluster;  // once it is acknowledged
  bool refused = false;
  bool meddled_with = false;  // its user removed, held or requeued some of it
};

struct JobRecord {
  int starts = 0;
  bool finished = false;     // a process ran to its end
  bool interrupted = false;  // something has happened since its last start that allows another
};

class Checker {
 public:
  struct Running {
    size_t submission = 0;
    JobId job;
    ClaimId claim{};
  };

  explicit Checker(Timeline& timeline) : timeline_(timeline) {}

  void on_offer(ClaimId claim, const Policy& policy);
  // Returns the process's submission.
  const Submission& on_spawn(const std::string& machine, const StartClaim& start);
  void on_gone(const std::string& machine, ClaimId claim, const Outcome& outcome);
  // The negotiator has told a queue that the claim is over.
  void on_end_reported(ClaimId claim, const Outcome& outcome);
  void on_results_lost(const std::vector<ClaimId>& claims);
  void on_token_released(ClaimId claim, const std::string& token);
  void on_acknowledged(size_t submission, int64_t cluster);
  void on_usage(const std::string& submitter, const UsageRecord& record);

  size_t live_processes() const;
  size_t live_on(const std::string& machine) const;
  std::vector<Running> running_jobs() const;
  int starts(size_t submission) const;
  JobRecord& job(size_t submission, int64_t proc) { return jobs_[{submission, proc}]; }
  double used_seconds() const;

  std::deque<Submission> submissions;
  // Of the QoS `capped`.
  int64_t most_queued = 10;
  // No fault lasts as long as a lease, and nothing preempts: so no job may be stopped or run twice.
  bool gentle = false;
  // How much of each kind of event the run had, to show that a seed tested something.
  std::map<EndCause, int64_t> endings;

 private:
  struct Maximums {
    std::map<std::string, int64_t> by_counter;
    std::map<std::string, std::string> parents;
  };

  struct Attempt {
    int64_t offered = 0;  // its place among all offers
    std::shared_ptr<const Maximums> maximums;
    std::optional<size_t> submission;
    JobId job;
    std::set<std::string> alive_on;
    std::set<std::string> ran_on;
    std::set<std::string> released;
    bool reported_over = false;
  };

  std::map<std::string, int64_t> holdings(const Attempt& attempt, const Maximums& maximums) const;
  void check_limits() const;

  Timeline& timeline_;
  std::map<ClaimId, Attempt> attempts_;
  std::set<ClaimId> live_;
  std::map<std::pair<size_t, int64_t>, JobRecord> jobs_;
  std::shared_ptr<const Maximums> maximums_;
  int64_t policy_version_ = -1;
  std::map<std::pair<std::string, int64_t>, Millis> usage_;
};

}  // namespace allot::faults
