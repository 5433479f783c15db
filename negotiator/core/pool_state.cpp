#include "negotiator/core/pool_state.h"

#include "config/settings.h"
#include "schema/base/text.h"
#include "schema/wire/answer_parts.h"

namespace allot::negotiator {
namespace {

// The list names every machine, so a large pool that sent it at each join would do little else as it came up.
constexpr Millis kPauseForAHundredMachines{10};

}  // namespace

PoolState::PoolState(Policy policy, uint64_t incarnation, Now start)
    : now(start),
      first_id(incarnation << 32),
      rules(std::make_shared<config::Rulebook>(std::move(policy))),
      scheduler(rules, ClaimId{first_id + 1}, now.wall),
      fleet(outbox, scheduler, now, first_id),
      submitters(outbox, scheduler, recorder),
      claims(outbox, scheduler, fleet, submitters, recorder.holdings, now),
      probes(outbox, scheduler, now) {}

void PoolState::set_policy(Policy policy) {
  const bool measured = config::depends_on_machines(policy);
  put_in_force(std::make_shared<config::Rulebook>(
      std::move(policy), measured ? fleet.machines() : std::vector<Machine>{}, probes.issued()));
}

void PoolState::measure_policy() {
  if (config::depends_on_machines(policy())) set_policy(policy());
}

void PoolState::put_in_force(std::shared_ptr<const config::Rulebook> next) {
  rules = std::move(next);
  counts.set_rules(rules);
  const bool recounted = scheduler.set_policy(rules, now.wall);
  recorder.set_rules(rules, recounted);
  if (recounted) counts.recount(now.wall);
  fleet.configure(rules->policy().settings);
  probes.configure(rules->policy().settings.tokens);
  recorder.review_tokens();
}

void PoolState::send_settings(const std::string& machine) {
  const Settings& all = policy().settings;
  Settings own{.claim_lease = all.claim_lease,
               .kill_wait = all.kill_wait,
               .cluster_name = all.cluster_name,
               .shape = all.shape,
               .jobs = all.jobs,
               .hooks = all.hooks,
               .log_level = all.log_level};
  if (const NodeSpec* node = config::find_node(all, machine)) own.nodes.push_back(*node);
  outbox.to_agent(machine, {std::move(own)});
}

std::optional<std::string> PoolState::why_not_granting() const {
  if (stopping) return "the negotiator is stopping";
  if (!resynchronised) {
    return fmt::format("the negotiator has restarted, and waits to hear from submit daemon {} or from every machine",
                       join(submitters.awaited(), ", "));
  }
  if (!submitters.all_on_disk()) return "the negotiator is recording a new submit daemon";
  return std::nullopt;
}

void PoolState::tell_kinds() {
  const MachineKinds kinds = fleet.kinds();
  for (const std::string& name : submitters.connected()) outbox.to_submitter(name, {kinds});
  kinds_untold = false;
  kinds_due = now.boot + kPauseForAHundredMachines * (std::ssize(kinds.names) / 100);
}

void PoolState::tell_addresses() {
  const SubmitterAddresses addresses = directory.addresses();
  for (const std::string& machine : fleet.connected()) outbox.to_agent(machine, {addresses});
}

bool PoolState::decide() {
  if (fleet.take_reshaped()) {
    measure_policy();
    kinds_untold = true;
  }
  if (probes.take_reissued()) measure_policy();
  if (kinds_untold && now.boot >= kinds_due) tell_kinds();
  // Either side alone knows of every process that may be alive: the queues, or the machines.
  if (!resynchronised && (submitters.awaited().empty() || fleet.all_accounted_for())) {
    resynchronised = true;
    recorder.holdings.on_resynchronised(scheduler);
  }
  token_grants.review();
  if (why_not_granting()) return false;

  Decisions decisions = scheduler.cycle(now.wall);
  token_grants.on_verdicts(decisions.tokens);
  for (Grant& grant : decisions.grants) claims.offer(std::move(grant));
  for (const StopClaim& victim : decisions.victims) claims.stop(victim);
  for (const TokenWait& wait : decisions.token_waits) recorder.waits.on_token_wait(wait);
  for (ChangedReason& reason : decisions.reasons) {
    recorder.waits.on_reason(reason.group, reason.blocker);
    outbox.to_submitter(reason.group.submitter, {GroupBlocked{reason.group.group, std::move(reason.blocker)}});
  }
  return decisions.unfinished;
}

void PoolState::reply(const ReplyTo& to, Answer answer) {
  if (to.censor && !answer.refusal) to.censor(answer);
  if (to.submitter.empty()) {
    outbox.effects().local_answers.push_back({to.id, std::move(answer)});
  } else if (submitters.session(to.submitter) == to.session) {
    for (Answer& part : parts_of(std::move(answer)))
      outbox.to_submitter(to.submitter, {ForwardedAnswer{to.id, std::move(part)}});
  }
}

}  // namespace allot::negotiator
