// A whole pool: a negotiator, two submit daemons, three machines, their users and the checker.
#pragma once

#include "schema/proto/account_calls.h"
#include "schema/proto/queue_calls.h"
#include "tests/simulation/agent_host.h"
#include "tests/simulation/submit_host.h"

namespace allot::faults {

struct Site {
  std::optional<Seconds> lease = Seconds{8};
  std::optional<int64_t> db_limit = 1;
  int64_t fs_limit = 4;
  bool preempts = false;
  std::string more;  // lines of configuration
};

Settings settings_of(const Site& site);

class World {
 public:
  // Starts every daemon. Accounts are science (with physics beneath it) and arts; the QoS are normal and capped.
  World(uint64_t seed, const Site& site);

  // The tool tries again, with the same key, until it has an answer. Returns the submission's index.
  size_t submit(Submission submission);
  void act(size_t submission, ActOnJobs request);
  void edit(Entity entity, const std::string& name, const std::string& setting);
  // Throws unless every job that waits in the queue gives a reason.
  void check_reasons(SubmitHost& queue);

  // Ends every fault, and starts whatever has died.
  void heal();
  // Heals, and demands that every acknowledged job finish and that nothing be left over.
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

 private:
  // Job states by id, from the queue or from the history.
  std::multimap<JobId, std::string> list(SubmitHost& queue, bool ended);
  void try_submit(size_t index);
  void check_history(SubmitHost& queue);
};

}  // namespace allot::faults
