#include "negotiator/core/pool_calls.h"

#include <algorithm>
#include <array>

#include "config/privacy/censor.h"
#include "negotiator/core/machine_actions.h"
#include "negotiator/core/well_formed.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/proto/migration.h"
#include "schema/resources/amount.h"
#include "schema/resources/request_check.h"
#include "schema/wire/answer.h"

namespace allot::negotiator {
namespace {

struct Asked {
  PoolState& pool;
  PolicyChanges& policy_changes;
  const ReplyTo& reply_to;
  const Caller& caller;
  const Call& call;

  template <class Reply>
  void answer(const Reply& reply) const {
    pool.reply(reply_to, make_answer(reply));
  }
  void deny(Error error) const { pool.reply(reply_to, refuse(std::move(error))); }
};

void handle(const Asked& asked, const GetPolicy&) {
  asked.answer(asked.pool.policy());
}
void handle(const Asked& asked, const ListSlots&) {
  asked.answer(asked.pool.scheduler.slots(asked.pool.now.wall));
}
void handle(const Asked& asked, const ListPriorities&) {
  asked.answer(asked.pool.scheduler.priorities(asked.pool.now.wall));
}
void handle(const Asked& asked, const ListShares&) {
  asked.answer(asked.pool.scheduler.shares(asked.pool.now.wall));
}
void handle(const Asked& asked, const ListResourcePools&) {
  asked.answer(asked.pool.scheduler.resource_pools());
}
void handle(const Asked& asked, const EditAccounts& request) {
  asked.policy_changes.edit(asked.reply_to, asked.caller, request);
}

// The scheduler counts running jobs only, so the caps on queued ones are added here.
std::vector<LimitUse> submit_limits(const PoolState& pool, const std::string& user) {
  std::vector<config::Rule> rules = pool.rules->standing_rules(user, pool.now.wall);
  for (const auto& [facts, count] : pool.counts.queued()) {
    if (!user.empty() && facts.user != user) continue;
    for (config::Rule& rule : pool.rules->rules_for(facts, {}, pool.now.wall)) rules.push_back(std::move(rule));
  }
  std::set<std::pair<std::string, std::string>> seen;
  std::vector<LimitUse> limits;
  for (const config::Rule& rule : rules) {
    if (rule.stage != config::Stage::queued || !rule.maximum || !seen.emplace(rule.counter, rule.limit).second)
      continue;
    limits.push_back({config::as_blocker(rule, pool.counts.total(rule.counter))});
  }
  return limits;
}

// A cap that has a row with a total needs no other.
void add_uncounted_caps(const PoolState& pool, const std::string& user, LimitList& list) {
  const auto source_of = [](const Blocker& cap) {
    return std::tuple(cap.limit, cap.resource, cap.origin, cap.maximum);
  };
  std::set<decltype(source_of({}))> counted;
  for (const LimitUse& use : list.limits) counted.insert(source_of(use.limit));
  for (LimitUse& cap : pool.rules->set_caps(user, pool.now.wall)) {
    if (!counted.contains(source_of(cap.limit))) list.others.push_back(std::move(cap));
  }
}

void handle(const Asked& asked, const ListLimits& query) {
  LimitList list = asked.pool.scheduler.limits(query, asked.pool.now.wall);
  for (LimitUse& use : submit_limits(asked.pool, query.user)) {
    std::erase_if(list.limits, [&](const LimitUse& other) {
      return other.limit.limit == use.limit.limit && other.limit.key == use.limit.key &&
             other.limit.resource == use.limit.resource;
    });
    list.limits.push_back(std::move(use));
  }
  add_uncounted_caps(asked.pool, query.user, list);
  asked.pool.probes.describe(list, query.with_holders);
  Answer answer = make_answer(list);
  answer.warnings = asked.pool.probes.problems();
  asked.pool.reply(asked.reply_to, std::move(answer));
}

void handle(const Asked& asked, const ExplainDemand& query) {
  if (!is_well_formed(query.demand)) return asked.deny(fail("the job's request is malformed"));
  if (const Status usable = check_request(query.demand.request); !usable) {
    const Blocker blocker = request_blocker(usable.error());
    return asked.answer(Explanation{.summary = blocker.detail, .blockers = {blocker}, .never = true});
  }
  Explanation explanation = asked.pool.scheduler.explain(asked.reply_to.submitter, query, asked.pool.now.wall);
  const auto why = asked.pool.why_not_granting();
  if (!why) return asked.pool.forecaster.explain(asked.reply_to, asked.caller.user, query, std::move(explanation));
  explanation.blockers.insert(explanation.blockers.begin(), pool_blocker(*why));
  explanation.summary = *why;
  asked.answer(explanation);
}

void handle(const Asked& asked, const GetForecast& query) {
  asked.pool.forecaster.forecast(asked.reply_to, query);
}

Blocker silent_machine_blocker(const PoolState& pool, const std::string& machine) {
  const auto date = [&](BootTime time) { return format_timestamp(pool.now.wall + (time - pool.now.boot)); };
  const Fleet::Silence silence = pool.fleet.silence_of(machine);
  Blocker blocker = pool_blocker(
      fmt::format("{} has been silent{}, so the job may have died; it keeps what it holds until the machine is back{}",
                  machine, silence.since ? " since " + date(*silence.since) : "",
                  silence.lease_ends ? " or its lease runs out, at " + date(*silence.lease_ends) : ""));
  blocker.reason = "MachineSilent";
  blocker.key = machine;
  return blocker;
}

// All that only the negotiator knows of a running job.
void handle(const Asked& asked, const ExplainWants& query) {
  const PoolState& pool = asked.pool;
  Explanation explanation{.blockers = pool.scheduler.token_blockers(query.claim, pool.now.wall)};
  if (const auto why = pool.why_not_granting(); why && !query.wants_none)
    explanation.blockers.insert(explanation.blockers.begin(), pool_blocker(*why));
  if (const auto machines = pool.token_grants.awaited_machines(query.claim); !machines.empty()) {
    explanation.blockers.push_back(
        pool_blocker(fmt::format("the tokens are granted, but {} has not yet recorded that", join(machines, ", "))));
  }
  if (const Claim* claim = pool.scheduler.find_claim(query.claim)) {
    for (const ClaimPart& part : claim->parts) {
      if (pool.fleet.is_responding(part.machine)) continue;
      explanation.blockers.push_back(silent_machine_blocker(pool, part.machine));
      explanation.remedies.push_back(fmt::format(
          "have an admin start the agent of {0} or, if that machine is off, run: allot forget {0}", part.machine));
    }
  }
  asked.answer(explanation);
}

// A submit daemon forwards the calls that it does not know.
void handle(const Asked& asked, const TakeTokens&) {
  asked.deny(
      {fmt::format("submit daemon {} is of release 0.1.0, so its running jobs can give tokens back but take none; "
                   "upgrade it, or ask for the tokens when the job is submitted",
                   asked.reply_to.submitter),
       false, RefusalCause::old_submit_daemon});
}

void handle(const Asked& asked, const ListMachines&) {
  MachineList list{asked.pool.fleet.statuses()};
  std::map<std::string, MachineStatus*> by_name;
  for (MachineStatus& status : list.machines) by_name[status.record.machine.name] = &status;
  for (const Claim& claim : asked.pool.claims.running()) {
    for (const ClaimPart& part : claim.parts) {
      const auto found = by_name.find(part.machine);
      if (found == by_name.end()) continue;
      add_to(found->second->allocated, part.resources);
      ++found->second->jobs;
      std::ranges::copy(part.devices, std::back_inserter(found->second->busy_devices));
    }
  }
  asked.answer(list);
}

void handle(const Asked& asked, const ListPoolJobs&) {
  std::map<JobFacts, QueuedJobs> queued;
  for (const auto& [facts, count] : asked.pool.counts.queued()) queued[facts].queued = count;
  asked.pool.scheduler.for_each_demand([&](const GroupKey&, const Demand& demand) {
    JobFacts facts = demand.request.facts;
    facts.time_limit.reset();
    if (demand.count > 0) queued[facts].waiting += demand.count;
  });
  PoolJobs jobs{asked.pool.claims.running()};
  for (const auto& [facts, counts] : queued) jobs.queued.push_back({facts, counts.queued, counts.waiting});
  asked.answer(jobs);
}

void handle(const Asked& asked, const GetHealth&) {
  const PoolState& pool = asked.pool;
  PoolHealth health{.granting = !pool.why_not_granting(), .awaited_submitters = pool.submitters.awaited()};
  for (const std::string& name : pool.submitters.connected()) {
    if (pool.submitters.is_synced(name)) health.submitters.push_back(name);
  }
  for (const std::string& name : pool.fleet.connected()) {
    if (pool.fleet.is_responding(name)) health.machines.push_back(name);
  }
  health.problems = pool.probes.problems();
  if (!pool.disk_problem.empty()) health.problems.push_back(pool.disk_problem);
  health.absent_submitters = pool.submitters.absent();
  for (const std::string& name : health.absent_submitters) {
    health.problems.push_back(
        fmt::format("submit daemon {0} is away, so its jobs are not listed, and none of them starts or counts as "
                    "waiting; start it, or if it is gone for good run: allot forget {0}",
                    name));
  }
  health.problems.insert(health.problems.end(), pool.head_problems.begin(), pool.head_problems.end());
  health.web_address = pool.web_address;
  if (!pool.web_address.empty() && asked.caller.owner && !asked.caller.relayed)
    health.web_address += "?token=" + pool.web_token;
  asked.answer(health);
}

void handle(const Asked& asked, const ActOnMachines& request) {
  act_on_machines(asked.pool, asked.reply_to, asked.caller, request);
}

void handle(const Asked& asked, const EditPartition& request) {
  if (asked.pool.rules->is_operator(asked.caller)) return asked.policy_changes.edit(asked.reply_to, request);
  asked.deny(fail("{} may not change partitions: only an admin or operator may", asked.caller.user));
}

void pass_to_service(const Asked& asked) {
  asked.pool.outbox.effects().service_calls.push_back({asked.reply_to, asked.caller, asked.call});
}

void handle(const Asked& asked, const GetLimitHistory&) {
  pass_to_service(asked);
  asked.pool.outbox.effects().service_calls.back().unwritten = asked.pool.recorder.unwritten();
}

void handle(const Asked& asked, const Reconfigure&) {
  if (asked.pool.rules->is_admin(asked.caller)) return pass_to_service(asked);
  asked.deny(fail("{} may not reload the configuration: only an admin may", asked.caller.user));
}

void handle(const Asked& asked, const InspectHosts&) {
  if (asked.pool.rules->is_operator(asked.caller)) return pass_to_service(asked);
  asked.deny(fail("{} may not inspect the machines: only an admin or operator may", asked.caller.user));
}

void handle(const Asked& asked, const ImportUsage& request) {
  if (!asked.caller.owner || asked.caller.relayed)
    return asked.deny(fail("only the pool's owner may bring in past use"));
  PoolState& pool = asked.pool;
  std::vector<StoredRow> rows;
  for (const UsageTotal& total : request.totals)
    rows.push_back({Table::usage, wire::encode(total.facts), wire::encode(total)});
  pool.outbox.write(std::move(rows), [&pool, to = asked.reply_to, totals = request.totals](const Status& status) {
    if (!status) return pool.reply(to, refuse(status.error()));
    for (const UsageTotal& total : totals) pool.scheduler.restore_usage(total);
    pool.reply(to, make_answer(Done{}));
  });
}

struct Method {
  std::string_view name;
  void (*run)(const Asked&);
};

template <class Request>
constexpr Method method() {
  return {Request::kMessageName, [](const Asked& asked) {
            if (const auto request = wire::decode<Request>(asked.call.body)) return handle(asked, *request);
            asked.deny(fail("the {} request is malformed", Request::kMessageName));
          }};
}

constexpr std::array kMethods{
    method<GetPolicy>(),         method<ListSlots>(),     method<ListPriorities>(), method<ListShares>(),
    method<ListResourcePools>(), method<EditAccounts>(),  method<ListLimits>(),     method<ExplainDemand>(),
    method<ListMachines>(),      method<ListPoolJobs>(),  method<GetHealth>(),      method<ActOnMachines>(),
    method<Reconfigure>(),       method<EditPartition>(), method<ExplainWants>(),   method<TakeTokens>(),
    method<GetLimitHistory>(),   method<InspectHosts>(),  method<ImportUsage>(),    method<GetForecast>(),
};

}  // namespace

void answer_call(PoolState& pool, PolicyChanges& policy_changes, const ReplyTo& reply_to, const Caller& caller,
                 const Call& call) {
  ReplyTo censored = reply_to;
  censored.censor = config::censor_for({pool.rules.get(), caller}, call.method);
  const Asked asked{pool, policy_changes, censored, caller, call};
  for (const Method& known : kMethods) {
    if (known.name == call.method) return known.run(asked);
  }
  pass_to_service(asked);
}

}  // namespace allot::negotiator
