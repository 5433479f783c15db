// A whole pool: a negotiator, two submit daemons, three machines, their users and the checker.
#pragma once

#include "schema/proto/account_calls.h"
#include "schema/proto/queue_calls.h"
#include "tests/simulation/agent_host.h"
#include "tests/simulation/quiet_moment.h"
#include "tests/simulation/token_users.h"

namespace allot::faults {

class World {
 public:
  // Starts every daemon.
  World(uint64_t seed, const Site& site);

  // The tool tries again, with the same key, until it has an answer. Returns the submission's index.
  size_t submit(Submission submission);
  void act(size_t submission, ActOnJobs request);
  // Does nothing while an earlier edit of the submission is unanswered.
  void edit_jobs(size_t submission, JobEdit edit);
  void edit(Entity entity, const std::string& name, const std::string& setting);
  void edit(EditVerb verb, Entity entity, const std::string& name, const std::vector<std::string>& settings);
  // Throws unless every job that waits in the queue gives a reason.
  void check_reasons(SubmitHost& queue);
  // Heals, keeps jobs from exiting until all is quiet, and throws unless each reason is then true. Returns the queues.
  std::vector<ListedJob> check_quiet_moment();

  // The machine of the negotiator and of s1 is lost with its disk, and a standby takes over after `election`.
  void change_head(Millis election);
  // Ends every fault but a machine's defect, and starts whatever has died.
  void heal();
  // Heals, mends the machines, and demands that every acknowledged job finish and that nothing be left over. A job that
  // truly can never run is removed.
  void finish();
  // Throws if it does not come about within a generous time.
  void await(std::string_view what, const std::function<bool()>& done);

  SubmitHost& submitter(const std::string& name) { return *submitters.at(name.back() - '1'); }
  AgentHost& agent(const std::string& name) { return *agents.at(name.back() - '1'); }
  std::vector<Host*> hosts();

  Timeline timeline;
  Checker checker{timeline};
  NegotiatorHost negotiator;
  std::vector<std::unique_ptr<SubmitHost>> submitters;
  std::vector<std::unique_ptr<AgentHost>> agents;
  TokenUsers tokens{timeline, checker, submitters};
  // How often each was found true, and how many edits were made, to show that a seed tested something.
  std::map<std::string, int64_t> true_reasons;
  int64_t edits_applied = 0;
  int64_t heads_lost = 0;
  int64_t machines_powered_off = 0;
  bool power_switch_works = true;

 private:
  std::vector<ListedJob> read_listing(const SubmitHost& queue, const std::vector<Answer>& answers) const;
  std::vector<ListedJob> list(SubmitHost& queue, bool ended);
  std::vector<ListedJob> list_queues();
  bool power_off(AgentHost& machine);
  void try_submit(size_t index);
  bool is_settled();
  QuietMoment await_quiet();
  void remove_jobs_that_can_never_run(const std::vector<ListedJob>& queued);
  // Empty if nothing is.
  std::string what_is_left();
  void check_history(SubmitHost& queue);
  void check_seat_time();
};

}  // namespace allot::faults
