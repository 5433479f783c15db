// Judges what the queues say while nothing is under way, by the checker's table of live processes and the policy.
#pragma once

#include "schema/jobs/job_state.h"
#include "tests/simulation/checker.h"

namespace allot::faults {

// A row of a queue's listing. The texts are without their quotes.
struct ListedJob {
  JobId id;
  std::optional<size_t> submission;  // absent if it was never acknowledged
  JobStatus status = JobStatus::idle;
  std::string reason;  // Slurm's name
  std::string sentence;
  std::string end_state;
  std::vector<std::string> avoided;  // machines that have failed it, or others of its submission
};

class QuietMoment {
 public:
  // `now` is by the negotiator's clock. Every daemon is up and connected.
  QuietMoment(const Checker& checker, const Policy& policy, WallTime now, std::set<std::string> drained,
              std::vector<ListedJob> queued);

  // A sentence for each waiting job whose reason is not true, each that is held for no cause, and each running job
  // whose time limit is not its own.
  std::set<std::string> falsehoods() const;
  const std::vector<ListedJob>& queued() const { return queued_; }

 private:
  struct Truth {
    std::string reason;  // empty is any
    std::vector<std::string> words;
  };

  // What stands between one job and one partition.
  struct Obstacles {
    std::vector<Truth> truths;
    bool blocked = false;
    bool contends = false;  // for room or a token, so that an earmark may be its own

    void block(Truth truth);
  };

  bool has_room(const SiteMachine& machine, const Due& due, const Gpus& gpus) const;
  void add_limits(Obstacles& found, const Submission& asked, const Terms& terms, const Due& due) const;
  void add_machines(Obstacles& found, const Terms& terms, const SitePartition& partition) const;
  Obstacles obstacles(const ListedJob& job, const Terms& terms, const SitePartition& partition) const;
  void add_earmarks(Obstacles& found, const ListedJob& job, const Terms& terms) const;
  bool is_unmet(const Dependency& dependency) const;
  bool is_true(const ListedJob& job, const Terms& terms) const;
  std::vector<Terms> terms_of(const ListedJob& job) const;

  const Checker& checker_;
  Limits limits_;
  WallTime now_;
  std::set<std::string> drained_;
  std::vector<ListedJob> queued_;
  Counts held_;
  std::vector<std::pair<const ListedJob*, Terms>> contenders_;
};

}  // namespace allot::faults
