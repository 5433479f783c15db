// Keeps its own table of live processes, and throws at the first broken promise. It reads the policy's maximums, and
// never a counter.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "schema/proto/agent_link.h"
#include "schema/proto/submitter_link.h"
#include "schema/proto/usage.h"
#include "tests/simulation/job_book.h"
#include "tests/simulation/limits.h"
#include "tests/simulation/timeline.h"

namespace allot::faults {

class Checker {
 public:
  struct Attempt {
    Claim claim;          // as it was offered, with the job that took it and the time limit that its shepherd has
    int64_t offered = 0;  // its place among all offers
    std::shared_ptr<const Limits> limits;
    std::optional<size_t> submission;
    Share share;                     // less the tokens that its agent has been told are given back
    std::set<std::string> released;  // tokens that its user has asked to give back
    std::set<std::string> alive_on;
    std::set<std::string> ran_on;
    bool reported_over = false;
  };

  explicit Checker(Timeline& timeline) : timeline_(timeline) {}

  void on_offer(const Claim& claim, const Policy& policy, WallTime now);
  // A queue has committed to it.
  void on_accept(const Accept& accept);
  // Returns the process's submission.
  const Submission& on_spawn(const std::string& machine, const Claim& claim);
  // The shepherd on the claim's first machine now has it so.
  void on_amended(const Claim& claim);
  void on_gone(const std::string& machine, ClaimId claim, const Outcome& outcome);
  // The negotiator has told a queue that the claim is over.
  void on_end_reported(ClaimId claim, const Outcome& outcome);
  void on_results_lost(const std::vector<ClaimId>& claims);
  void on_token_released(ClaimId claim, const std::string& token);
  void on_acknowledged(size_t submission, int64_t cluster);
  void on_usage(const std::string& submitter, const UsageRecord& record);

  size_t live_processes() const;
  size_t live_on(const std::string& machine) const;
  std::vector<const Attempt*> live_attempts() const;
  int starts(size_t submission) const { return submissions.starts(submission); }
  double used_seconds() const;

  JobBook submissions;
  // Of the QoS `capped`.
  int64_t most_queued = 10;
  // No fault lasts as long as a lease, and nothing preempts: so no job may be stopped or run twice.
  bool gentle = false;
  // How much of each kind of event the run had, to show that a seed tested something.
  std::map<EndCause, int64_t> endings;

 private:
  JobRecord& job_of(const Attempt& attempt);
  // How the claim is not what a job with these terms is due. Empty if it is.
  std::string mismatch(const Claim& claim, const Terms& terms) const;
  void check_room(const std::string& machine, const Attempt& started) const;
  void check_limits(const Attempt& granted) const;

  Timeline& timeline_;
  std::map<ClaimId, Attempt> attempts_;
  std::set<ClaimId> live_;
  std::shared_ptr<const Limits> limits_;
  int64_t policy_version_ = -1;
  std::map<std::pair<std::string, int64_t>, Millis> usage_;
};

// Null if it has none on that machine.
const ClaimPart* part_on(const Claim& claim, std::string_view machine);
// Of any type, if it is empty.
int64_t gpus_in(const ClaimPart& part, std::string_view type);

}  // namespace allot::faults
