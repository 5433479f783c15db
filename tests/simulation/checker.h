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
#include "tests/simulation/seat_time.h"
#include "tests/simulation/timeline.h"

namespace allot::faults {

class Checker {
 public:
  struct TakenTokens {
    std::string token;
    int64_t amount = 0;
    Millis asked_at{};
  };

  struct Attempt {
    Claim claim;          // as it was offered, with the job that took it and the time limit that its shepherd has
    int64_t offered = 0;  // its place among all offers
    std::shared_ptr<const Limits> limits;
    std::optional<size_t> submission;
    Share share;  // with the tokens that the shepherd on its first machine has on record
    Millis offered_at{};
    // What its processes believe that they hold: what is left of the tokens that it started with, and those that they
    // have been told of since, by key.
    std::map<std::string, int64_t> first_tokens;
    std::map<uint64_t, TakenTokens> taken;
    std::set<std::string> alive_on;
    std::set<std::string> ran_on;
    bool reported_over = false;

    std::map<std::string, int64_t> believed_tokens() const;
  };

  explicit Checker(Timeline& timeline) : timeline_(timeline) {}

  void on_offer(const Claim& claim, const Policy& policy, WallTime now);
  // The negotiator has granted something under this policy: a claim, or tokens to one that runs.
  void on_grant(const Policy& policy);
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
  // A process has been told that it has them, or is about to ask that they go back.
  void on_tokens_taken(ClaimId claim, uint64_t key, TakenTokens tokens);
  void on_tokens_given_back(ClaimId claim, uint64_t key) { attempts_.at(claim).taken.erase(key); }
  void on_first_tokens_given_back(ClaimId claim, const std::string& token, int64_t amount);
  void on_acknowledged(size_t submission, int64_t cluster);
  void on_usage(const std::string& submitter, const UsageRecord& record);

  size_t live_processes() const;
  size_t live_on(const std::string& machine) const;
  std::vector<const Attempt*> live_attempts() const;
  const Attempt& attempt(ClaimId claim) const { return attempts_.at(claim); }
  int starts(size_t submission) const { return submissions.starts(submission); }
  double used_seconds() const;

  JobBook submissions;
  SeatTime seat_time;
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
  void check_believed(const std::string& token) const;

  Timeline& timeline_;
  std::map<ClaimId, Attempt> attempts_;
  std::set<ClaimId> live_;
  std::shared_ptr<const Limits> limits_;
  int64_t policy_version_ = -1;
  std::vector<std::pair<Millis, std::shared_ptr<const Limits>>> grants_;
  std::map<std::pair<std::string, int64_t>, Millis> usage_;
};

// Null if it has none on that machine.
const ClaimPart* part_on(const Claim& claim, std::string_view machine);
// Of any type, if it is empty.
Amount part_of_each_gpu(const ClaimPart& part);
int64_t gpus_in(const ClaimPart& part, std::string_view type);

}  // namespace allot::faults
