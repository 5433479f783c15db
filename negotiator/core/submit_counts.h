// How many jobs are queued in the whole pool, for the caps that refuse a submission.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "negotiator/core/history/limit_recorder.h"
#include "negotiator/scheduler/scheduler.h"
#include "schema/proto/submitter_link.h"

namespace allot::negotiator {

// Admitted jobs count from the moment that they are admitted, and a submit daemon's counts stand while it is away.
class SubmitCounts {
 public:
  // A replay has no recorder.
  explicit SubmitCounts(history::LimitRecorder* recorder = nullptr) : recorder_(recorder) {}

  // recount() must follow, unless they count every job as the last did.
  void set_rules(std::shared_ptr<const config::Rulebook> rules) { rules_ = std::move(rules); }
  void recount(WallTime now);

  // Replaces all that is known of a submit daemon, its admissions included.
  void reset(const std::string& submitter, const std::vector<QueuedCount>& counts, WallTime now);
  void on_count(const std::string& submitter, const QueuedCount& count, WallTime now);
  std::optional<Refusal> admit(const std::string& submitter, const Admit& request, const Scheduler& scheduler,
                               WallTime now);
  void on_admit_done(const std::string& submitter, CallId id, WallTime now);

  // Over all submit daemons.
  std::map<JobFacts, int64_t> queued() const;
  // The same, with jobs of different templates counted apart.
  std::map<JobFacts, int64_t> queued_by_template() const;
  Amount total(const std::string& counter) const;

 private:
  using Totals = std::unordered_map<std::string, Amount>;

  struct Queue {
    std::map<JobFacts, int64_t> counts;
    std::map<CallId, std::vector<QueuedCount>> admitted;
  };

  // Those of every partition in which such jobs wait.
  std::vector<config::Rule> submit_rules(JobFacts facts, WallTime now) const;
  void add(Totals& totals, const JobFacts& facts, int64_t count, WallTime now) const;
  void add_queue(const Queue& queue, int64_t sign, WallTime now);

  history::LimitRecorder* recorder_;
  std::shared_ptr<const config::Rulebook> rules_;
  std::map<std::string, Queue> queues_;
  Totals totals_;
};

}  // namespace allot::negotiator
