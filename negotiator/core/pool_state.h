// The parts of the negotiator's core, and the few operations that touch several of them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "negotiator/core/claim_table.h"
#include "negotiator/core/forecaster.h"
#include "negotiator/core/licences/probes.h"
#include "negotiator/core/licences/token_grants.h"
#include "negotiator/core/power_offs.h"
#include "negotiator/core/queues/directory.h"
#include "negotiator/core/roll_call.h"
#include "negotiator/core/submit_counts.h"
#include "schema/resources/blocker_text.h"

namespace allot::negotiator {

struct PoolState {
  PoolState(Policy policy, uint64_t incarnation, Now start);
  PoolState(const PoolState&) = delete;
  PoolState& operator=(const PoolState&) = delete;

  void set_policy(Policy policy);
  void put_in_force(std::shared_ptr<const config::Rulebook> next);
  // Works out again the caps that are shares of the machines, or of what a licence server issues.
  void measure_policy();
  const Policy& policy() const { return rules->policy(); }

  // Only the settings that an agent reads, so that a large pool does not send each of its machines all the others.
  void send_settings(const std::string& machine);

  // Sends the submit daemons the kinds of machine.
  void tell_kinds();
  // Sends the agents the addresses of the submit daemons.
  void tell_addresses();

  // Why nothing may be granted now, as a sentence. Absent if jobs may start.
  std::optional<std::string> why_not_granting() const;
  // Runs a bounded turn of the scheduler and sends what it decides. Returns whether there is more to do.
  bool decide();
  // An answer to a session that has ended is dropped.
  void reply(const ReplyTo& to, Answer answer);

  Now now;
  const uint64_t first_id;  // of this incarnation's claims, leases and policies
  Outbox outbox;
  std::shared_ptr<const config::Rulebook> rules;
  Scheduler scheduler;
  history::LimitRecorder recorder{scheduler, now};
  Fleet fleet;
  Submitters submitters;
  Directory directory{outbox, submitters};
  ClaimTable claims;
  TokenGrants token_grants{outbox, scheduler, fleet, claims};
  SubmitCounts counts{&recorder};
  Probes probes;
  RollCall roll_call;
  Forecaster forecaster{*this};
  PowerOffs power_offs{outbox, fleet, claims, now};
  std::vector<std::string> head_problems;
  std::string web_address;
  std::string web_token;
  std::string disk_problem;  // empty while writes succeed
  bool kinds_untold = false;
  BootTime kinds_due{};
  bool resynchronised = false;
  bool stopping = false;
};

}  // namespace allot::negotiator
