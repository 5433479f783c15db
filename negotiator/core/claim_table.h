// Every claim, from its offer until its submit daemon has committed its end.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "negotiator/core/failure_guard.h"
#include "negotiator/core/fleet.h"
#include "negotiator/core/submitters.h"
#include "schema/jobs/part_reports.h"

namespace allot::negotiator {

// A claim is charged for as long as any of its machines may have a process of it, and its end is reported only after
// that. A message that names another peer's claim is ignored.
class ClaimTable {
 public:
  ClaimTable(Outbox& outbox, Scheduler& scheduler, Fleet& fleet, Submitters& submitters, history::Holdings& holdings,
             const Now& now)
      : outbox_(outbox),
        scheduler_(scheduler),
        fleet_(fleet),
        submitters_(submitters),
        holdings_(holdings),
        now_(now) {}

  void offer(Grant grant);
  void stop(const StopClaim& request);
  void stop_all_on(const std::string& machine, EndCause cause, const std::string& detail);

  void on_accept(const std::string& submitter, Accept accept);
  void on_decline(const std::string& submitter, const Decline& decline);
  void on_stop(const std::string& submitter, const StopClaim& request);
  void on_signal(const std::string& submitter, const SignalClaim& request);
  // `granted` is what stays granted to the claim beyond the change.
  void on_amend(const std::string& submitter, const AmendClaim& change, Tres granted);
  void on_settled(const std::string& submitter, ClaimId id);
  void on_submitter_snapshot(const std::string& submitter, const SubmitterSnapshot& snapshot);
  // Its unanswered offers are void: no reply outlives its session, so none of them can start.
  void on_submitter_closed(const std::string& submitter);

  void on_agent_snapshot(const std::string& machine, const AgentSnapshot& snapshot);
  void on_ended(const std::string& machine, const ClaimEnded& report);
  void on_progress(const std::string& machine, ClaimProgress report);
  void on_recorded(const std::string& machine, const ClaimRecorded& report);
  // Nothing is alive there any more.
  void on_machine_lost(const std::string& machine, const std::string& why);

  // Null unless it is that submit daemon's, and may be alive.
  const Claim* find_running(const std::string& submitter, ClaimId id);
  // Tokens that it is charged beside its own, until its submit daemon adds them.
  void set_granted(ClaimId id, Tres granted);
  // The machines on which it may be alive that do not have this revision on record, and those that never will.
  std::vector<std::string> machines_behind(ClaimId id, int64_t revision) const;
  std::vector<std::string> machines_too_old(ClaimId id) const;

  // The submit daemon that has kept an offer waiting longest, and since when.
  std::optional<std::pair<BootTime, std::string>> oldest_offer() const;
  std::vector<Claim> running() const;
  std::vector<ClaimId> alive_on(const std::string& machine) const;

 private:
  struct Entry {
    Claim claim;
    GroupId group{};
    BootTime offered_at{};
    std::set<std::string> alive_on;
    std::optional<Outcome> outcome;         // of the first part, where the command ran
    std::optional<Outcome> setback;         // of another part, which its machine could not start or had to give up
    std::map<std::string, int64_t> joules;  // by machine, of the parts that have ended
    std::optional<StopClaim> stop;
    bool charged = false;
    Tres granted;
    std::map<std::string, std::optional<int64_t>> recorded;  // by machine, as in HeldClaim
  };

  Entry* find(ClaimId id);
  Entry* find_accepted(const std::string& submitter, ClaimId id);
  Entry* take_offer(const std::string& submitter, ClaimId id, bool accepted);
  // Takes in a claim that was granted before this negotiator started, or was given up since.
  Entry& adopt(const Claim& claim);
  void mark_alive(Entry& entry, const std::string& machine);
  void end_part(Entry& entry, const std::string& machine, Outcome outcome);
  void drain_accused();
  // Charges the claim if it may be alive; otherwise frees it and reports its end.
  void review(Entry& entry);
  void charge(const Entry& entry);
  void amend(Entry& entry, const AmendClaim& change);
  // Only a queue that was put back from a backup can be behind the pool.
  void update_queue(const Entry& entry);
  void to_agents(const Entry& entry, const ToAgent& message);
  void withdraw(ClaimId id);
  Outcome outcome_now(EndCause cause, std::string detail) const;
  // Of a claim that the machine's snapshot does not list.
  Outcome unlisted_outcome(const Claim& claim, const std::string& machine) const;

  Outbox& outbox_;
  Scheduler& scheduler_;
  Fleet& fleet_;
  Submitters& submitters_;
  history::Holdings& holdings_;
  const Now& now_;
  FailureGuard guard_;
  std::map<ClaimId, Entry> entries_;
  std::map<ClaimId, PartReports> part_reports_;  // of claims on several machines
  std::set<ClaimId> offers_;                     // ids grow with time, so the first is the oldest
  std::map<std::string, std::set<ClaimId>> by_machine_;
  std::map<std::string, WallTime> records_whole_since_;  // by machine
  std::set<std::string> old_agents_;                     // those that record no revisions
};

}  // namespace allot::negotiator
