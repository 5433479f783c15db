// Notices a machine that fails jobs much faster than the others do.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "schema/proto/claim.h"

namespace allot::negotiator {

// A failure is a job that cannot be launched, or that exits with an error soon after its start. Anyone can make their
// own jobs fail on a machine of their choice, so one user's failures only keep their submission off it. To accuse it
// takes several users, whose jobs meanwhile work elsewhere. The exception is a user whom that machine alone does not
// know, which no job can bring about.
class FailureGuard {
 public:
  struct Accusation {
    std::string machine;
    std::string reason;
  };

  void on_started(const std::string& machine, const Claim& claim);
  // The job's command has been seen running.
  void on_progress(const std::string& machine, const Claim& claim, WallTime now);
  // Returns whether the rest of the job's submission should avoid the machine.
  bool on_ended(const std::string& machine, const Claim& claim, const Outcome& outcome, WallTime now);

  // The evidence for each is used up. `machines` is the size of the pool.
  std::vector<Accusation> take_accusations(int64_t machines, WallTime now);

 private:
  // One user's failures on one machine, with no success of theirs between.
  struct Streak {
    WallTime began{};    // the start of its first job
    WallTime noticed{};  // that job's end
    WallTime last{};
    WallTime accused{};
    Millis spent{};
    int64_t count = 0;
    int64_t untold = 0;    // since a submission was last told to avoid the machine
    int64_t unbroken = 0;  // since anyone's job last worked there
    bool unknown_user = false;
    std::string detail;
    std::set<std::string> working;  // other machines, on which jobs of theirs have started since, and worked
  };
  struct UserRecord {
    std::map<std::string, int64_t> running;  // both by machine
    std::map<std::string, Streak> failing;
  };

  bool note_failure(const std::string& machine, const Claim& claim, const Outcome& outcome, WallTime now);
  void note_success(const std::string& machine, const Claim& claim);
  void note_witness(const std::string& machine, const Claim& claim, std::optional<Millis> running_for);
  void drop_streak(const std::string& user, const std::string& machine);
  std::optional<std::string> case_against(const std::string& machine, int64_t machines, WallTime now) const;

  std::map<std::string, UserRecord> users_;
  std::map<std::string, std::set<std::string>> failing_users_;  // by machine
  std::set<std::string> unjudged_;                              // machines against which there is new evidence
};

}  // namespace allot::negotiator
