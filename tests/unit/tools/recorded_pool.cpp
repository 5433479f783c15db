#include "tests/unit/tools/recorded_pool.h"

#include "schema/resources/claim_change.h"
#include "schema/resources/limit_list.h"

namespace allot::tools {
namespace {

const Caller kOwnerOfPool{.user = "root", .owner = true};

Caller caller_named(const std::string& user) {
  return {.user = user, .uid = 1000U + user.back(), .gid = 100};
}

}  // namespace

RecordedPool::RecordedPool(const SimulatedPool& pool, std::function<Behaviour(JobId, int)> behaviour)
    : scheduler_(std::make_shared<config::Rulebook>(pool.policy, pool.machines), ClaimId{1}, now_.wall),
      behaviour_(std::move(behaviour)) {
  for (const Machine& machine : pool.machines) scheduler_.set_machine(machine, true);
  for (const auto& [token, command] : pool.policy.settings.tokens.probes) scheduler_.set_supply(token, {});
  core_.on_connected(now_);
  to_queue_ = {{UsageStored{0}}, {pool.policy}};
  settle();
}

void RecordedPool::run_until(WallTime time) {
  for (bool any = false; now_.wall < time || any;) {
    WallTime next = std::min({time, scheduler_.next_deadline().value_or(time), core_.next_deadline().value_or(time)});
    if (!events_.empty()) next = std::min(next, events_.begin()->first);
    now_.wall = std::max(next, now_.wall + Millis{1});
    // A negotiator cycles only when something has happened.
    any = scheduler_.next_deadline().value_or(WallTime::max()) <= now_.wall;
    while (!events_.empty() && events_.begin()->first <= now_.wall) {
      const auto [claim, happen] = events_.extract(events_.begin()).mapped();
      if (!running_.contains(claim)) continue;
      happen();
      any = true;
    }
    if (const auto due = core_.next_deadline(); due && *due <= now_.wall && to_queue_.empty()) any = run_queue() || any;
    if (any) settle();
  }
}

std::optional<int64_t> RecordedPool::submit(const std::string& user, AdText ad, int64_t count) {
  ad.insert({{"Cmd", "\"/bin/true\""}, {"Iwd", "\"/home\""}});
  const Submit request{.jobs = {.ad = std::move(ad), .blocks = {{{0, count, 1}}}}};
  const Result<Submitted> submitted = read_answer<Submitted>(call(caller_named(user), make_call(request)).at(0));
  if (submitted) settle();
  return submitted ? std::optional(submitted->cluster) : std::nullopt;
}

void RecordedPool::act(const ActOnJobs& action) {
  call(kOwnerOfPool, make_call(action));
  settle();
}

void RecordedPool::set_outside(const std::string& token, Amount seats) {
  scheduler_.set_supply(token, {.outside = seats});
  settle();
}

void RecordedPool::set_open(const std::string& machine, bool open) {
  scheduler_.set_machine_open(machine, open);
  settle();
}

std::vector<ListedJobs> RecordedPool::list(const ListJobs& request) {
  std::vector<ListedJobs> all;
  for (const Answer& answer : call(kOwnerOfPool, make_call(request))) {
    const std::vector<ListedJobs> part = read_job_list(read_answer<JobList>(answer).value()).value();
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

std::vector<Answer> RecordedPool::call(const Caller& caller, const Call& call) {
  const CallId id{++last_call_};
  core_.on_call(id, caller, call, now_);
  run_queue();
  return answers_[id];
}

// As in a pool, the negotiator finishes deciding before the queue has answered anything.
void RecordedPool::settle() {
  do {
    for (bool more = true; more;) {
      const negotiator::Decisions decisions = scheduler_.cycle(now_.wall);
      for (const negotiator::Grant& grant : decisions.grants) {
        offers_[grant.claim.id] = grant.group.group;
        to_queue_.push_back({Offer{grant.group.group, grant.claim, grant.slot}});
      }
      for (const negotiator::TokenVerdict& verdict : decisions.tokens) {
        to_queue_.push_back({WantAnswered{verdict.claim, verdict.id, true, verdict.refusal}});
        if (running_.contains(verdict.claim)) work(verdict.claim);
      }
      for (const StopClaim& victim : decisions.victims) {
        ++preemptions;
        if (running_.contains(victim.claim)) {
          end(victim.claim, {.cause = victim.cause});
        } else {
          scheduler_.release(victim.claim, now_.wall);
          scheduler_.drop_usage(victim.claim);
        }
      }
      more = decisions.unfinished || !decisions.victims.empty();
    }
  } while (run_queue());
}

bool RecordedPool::run_queue() {
  bool any = !to_queue_.empty();
  for (const ToSubmitter& message : std::exchange(to_queue_, {})) core_.on_message(message, now_);
  for (bool active = true; active;) {
    if (const auto due = core_.next_deadline(); due && *due <= now_.wall) core_.on_time(now_);
    const submit::Effects effects = core_.take_effects();
    store_.commit(effects.changes).value();
    for (const FromSubmitter& message : effects.to_negotiator) hear(message);
    for (const submit::Reply& reply : effects.replies) {
      answers_[reply.call].push_back(reply.answer);
      if (reply.answer.more) core_.on_reply_taken(reply.call, now_);
    }
    for (const submit::HistoryQuery& query : effects.queries) core_.on_history(store_.read(query), now_);
    any = any || !effects.to_negotiator.empty();
    active = !effects.queries.empty() || core_.next_deadline().value_or(WallTime::max()) <= now_.wall;
  }
  return any;
}

void RecordedPool::hear(const FromSubmitter& message) {
  const auto& body = message.body;
  if (const auto* demand = std::get_if<Demand>(&body)) scheduler_.set_demand("sub", *demand);
  if (const auto* change = std::get_if<DemandCount>(&body)) {
    const negotiator::GroupKey group{"sub", change->group};
    change->count > 0 ? scheduler_.set_count(group, change->count) : scheduler_.remove_group(group);
  }
  if (const auto* accept = std::get_if<Accept>(&body)) hear(*accept);
  if (const auto* change = std::get_if<AmendClaim>(&body)) hear(*change);
  if (const auto* decline = std::get_if<Decline>(&body)) {
    scheduler_.release(decline->claim, now_.wall);
    scheduler_.drop_usage(decline->claim);
    scheduler_.set_count({"sub", offers_.at(decline->claim)}, 0);
  }
  if (const auto* stop = std::get_if<StopClaim>(&body); stop != nullptr && running_.contains(stop->claim))
    end(stop->claim, {.cause = stop->cause});
  if (const auto* want = std::get_if<WantTokens>(&body)) scheduler_.want_tokens(*want);
  if (const auto* usage = std::get_if<UsageRecord>(&body)) scheduler_.add_usage(*usage);
}

void RecordedPool::hear(const Accept& accept) {
  if (scheduler_.find_claim(accept.claim) == nullptr)
    return to_queue_.push_back({ClaimEnded{accept.claim, {.cause = EndCause::never_started}}});
  scheduler_.name_job(accept.claim, accept.job, accept.attempt);
  const Behaviour behaviour = behaviour_(accept.job, accept.attempt);
  const Claim& claim = *scheduler_.find_claim(accept.claim);
  const Millis run = std::min<Millis>(behaviour.run, claim.facts.time_limit.value_or(std::chrono::days{1}));
  running_[accept.claim] = {claim, behaviour, run};
  work(accept.claim);
}

void RecordedPool::hear(const AmendClaim& change) {
  const auto job = running_.find(change.claim);
  if (job != running_.end() && apply_change(job->second.claim, change)) scheduler_.hold(job->second.claim, now_.wall);
}

void RecordedPool::work(ClaimId id) {
  Running& job = running_.at(id);
  const auto after = [&](Millis length, std::function<void()> happen) {
    job.left -= length;
    events_.emplace(now_.wall + length, std::pair(id, std::move(happen)));
  };
  const Caller owner = caller_named(job.claim.facts.user);
  const JobId name = job.claim.job;
  const auto gives = std::exchange(job.behaviour.gives_back_after, std::nullopt);
  if (gives && *gives < job.left && job.claim.charged.contains("license/x")) {
    return after(*gives, [=, this] {
      call(owner, make_call(ActOnJobs{.filter = {.ids = {{name.cluster, {{name.proc, 1, 1}}}}},
                                      .action = JobAction::release_token,
                                      .token = "x"}));
      work(id);
    });
  }
  const auto takes = std::exchange(job.behaviour.takes_after, std::nullopt);
  if (takes && *takes < job.left && job.claim.limits.empty()) {
    return after(*takes, [=, this] {
      call(owner, make_call(TakeTokens{
                      .job = name, .key = ++last_call_, .tokens = parse_limit_list("y").value(), .waits = true}));
    });
  }
  after(job.left, [=, this, code = job.behaviour.exit_code] { end(id, {.exit_code = code}); });
}

void RecordedPool::end(ClaimId id, Outcome outcome) {
  running_.erase(id);
  scheduler_.release(id, now_.wall);
  outcome.ended = now_.wall;
  to_queue_.push_back({ClaimEnded{id, std::move(outcome)}});
}

}  // namespace allot::tools
