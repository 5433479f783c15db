#include "tools/simulate/replay.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "config/rules/admission.h"
#include "config/rules/held_tokens.h"
#include "negotiator/core/submit_counts.h"
#include "schema/resources/amount.h"
#include "schema/resources/slot_match.h"
#include "tools/simulate/milestones.h"
#include "tools/simulate/replay_queue.h"

namespace allot::tools {
namespace {

std::string cause_of(const Blocker& blocker) {
  switch (blocker.kind) {
    case BlockKind::token:
      return "limit " + blocker.limit;
    case BlockKind::rule:
      return blocker.resource == "jobs" || blocker.resource.empty()
                 ? blocker.limit
                 : fmt::format("{} ({})", blocker.limit, blocker.resource);
    case BlockKind::resources:
      return "full machines";
    case BlockKind::priority:
      return "jobs ahead in line";
    case BlockKind::reserved:
      return blocker.limit.empty() ? "a reservation" : "kept by " + blocker.limit;
    default:
      return blocker.reason.empty() ? "no suitable machine" : blocker.reason;
  }
}

Request spread_over(Request request, int32_t machines) {
  request.machines = machines;
  if (machines == 1) return request;
  for (auto& [name, amount] : request.per_machine) amount = Amount::whole((amount.ceil() + machines - 1) / machines);
  return request;
}

class Replayer {
 public:
  Replayer(const Workload& workload, const SimulatedPool& pool, WallTime start)
      : workload_(workload),
        pool_(pool),
        rules_(std::make_shared<config::Rulebook>(pool.policy, pool.machines, pool.issued)),
        scheduler_(rules_, ClaimId{1}, start),
        now_(start) {
    result_.dropped = workload.dropped;
    result_.fates.resize(workload.jobs.size());
    counts_.set_rules(rules_);
    for (const Machine& machine : pool.machines) add_machine(machine);
    for (const auto& [token, command] : pool.policy.settings.tokens.probes) add_supply(token);
  }

  Replay run(const std::vector<size_t>& arrivals, const std::function<void(size_t)>& progress) {
    // Waiting jobs that nothing but time could help get this long after the last other event.
    constexpr std::chrono::days kPatience{15};
    WallTime last_event = now_;
    for (size_t next = 0; next < arrivals.size() || !live_.empty();) {
      std::optional<WallTime> due;
      if (next < arrivals.size()) due = workload_.jobs[arrivals[next]].submitted;
      if (!events_.empty()) due = std::min(due.value_or(WallTime::max()), events_.begin()->first);
      const auto deadline = queue_.waiting() > 0 || asking_ > 0 ? scheduler_.next_deadline() : std::nullopt;
      if (deadline && (due ? *deadline < *due : *deadline < last_event + kPatience)) {
        now_ = std::max(*deadline, now_ + Millis{1});
      } else if (due) {
        now_ = last_event = std::max(now_, *due);
      } else {
        break;
      }
      while (!events_.empty() && events_.begin()->first <= now_) events_.extract(events_.begin()).mapped()();
      for (; next < arrivals.size() && workload_.jobs[arrivals[next]].submitted <= now_; ++next)
        arrive(arrivals[next], next);
      settle();
      result_.load.push_back({now_, busy_.real(), queue_.waiting()});
      if (progress) progress(next);
    }
    for (const auto& [index, job] : live_) {
      const WaitCause* cause = queue_.cause_of(index);
      drop(index, job.claim ? "never got a token in mid-job"
                            : "never started: " + (cause != nullptr ? cause->text : "a job that it depends on"));
    }
    return std::move(result_);
  }

 private:
  using Events = std::multimap<WallTime, std::function<void()>>;

  struct LiveJob {
    Demand demand;
    bool released = false;  // by its prerequisites
    bool has_started = false;
    WaitsByCause waited;
    // While it runs.
    std::optional<ClaimId> claim;
    size_t steps_done = 0;
    Millis work_left{};
    std::optional<Events::iterator> next_event;
    std::optional<WallTime> asked_at;
    Tres asked_with;  // the tokens that it held then
  };

  void add_machine(const Machine& machine) {
    scheduler_.set_machine(machine, true);
    machines_.push_back(&machine);
    for (const Slot& slot : machine.slots) result_.cpus += amount_of(slot.capacity, "cpu").real();
    const auto outages = workload_.outages.find(machine.name);
    if (outages == workload_.outages.end()) return;
    const auto count_outage = [this, &machine](int change) {
      return [=, this, name = machine.name] { scheduler_.set_machine_open(name, (outages_[name] += change) == 0); };
    };
    for (const Outage& outage : outages->second) {
      if (outage.until <= std::max(now_, outage.from)) continue;
      events_.emplace(outage.from, count_outage(1));
      events_.emplace(outage.until.value_or(outage.from), count_outage(-1));
    }
  }

  void add_supply(const std::string& token) {
    negotiator::TokenSupply supply;
    if (const auto issued = pool_.issued.find(std::string(kTokenPrefix) + token); issued != pool_.issued.end())
      supply.issued = issued->second;
    scheduler_.set_supply(token, supply);
    const auto changes = workload_.outside.find(token);
    if (changes == workload_.outside.end()) return;
    for (const auto& [time, seats] : changes->second) {
      supply.outside = seats;
      events_.emplace(time, [this, token, supply] { scheduler_.set_supply(token, supply); });
    }
  }

  // On the fewest machines that can hold it, unless the log says how many it had.
  std::optional<Request> shaped(const Request& asked) const {
    const int32_t most = asked.machines > 0 ? asked.machines : static_cast<int32_t>(machines_.size());
    for (int32_t count = std::max(asked.machines, 1); count <= most; ++count) {
      Request request = spread_over(asked, count);
      if (!why_never_fits(request, machines_)) return request;
    }
    return std::nullopt;
  }

  void use_known_names(Request& request, bool counted) {
    JobFacts& facts = request.facts;
    const auto keep_if = [&](std::string& name, const void* known, std::string_view kind) {
      if (name.empty() || known != nullptr) return;
      if (counted) ++result_.renamed[fmt::format("{} {}", kind, name)];
      name.clear();
    };
    keep_if(facts.account, rules_->account(facts.account), "account");
    keep_if(facts.qos, rules_->qos(facts.qos), "QoS");
    keep_if(facts.reservation, rules_->reservation(facts.reservation), "reservation");
    if (rules_->policy().settings.partitions.empty()) facts.partition.clear();
    keep_if(facts.partition, rules_->partition(facts.partition), "partition");
    std::erase_if(request.other_partitions,
                  [&](const std::string& name) { return rules_->partition(name) == nullptr; });
  }

  // The demand of the job, or why it is dropped.
  Result<Demand> admit(size_t index, size_t place) {
    const PastJob& past = workload_.jobs[index];
    const QueueDetails* details = past.details.get();
    std::optional<Request> request = details != nullptr ? past.request : shaped(past.request);
    if (!request) return fail("larger than the pool");
    use_known_names(*request, past.counted());
    config::Application application{.request = *std::move(request)};
    if (details != nullptr) {
      application = {std::move(application.request), details->groups, details->owner_is_admin, details->job_template,
                     details->priority_level};
    }
    config::Admission admission = config::admit(*rules_, application, now_);
    Demand demand{.count = 1,
                  .cluster = details != nullptr ? details->id.cluster : static_cast<int64_t>(place + 1),
                  .first_proc = details != nullptr ? details->id.proc : 0,
                  .submitted = std::chrono::floor<Seconds>(past.submitted),
                  .priority = past.priority,
                  .nice = details != nullptr ? details->nice : 0,
                  .request = std::move(admission.request)};
    if (!admission.refusal)
      admission.refusal = counts_.admit(kReplayQueue, {CallId{index + 1}, {demand}}, scheduler_, now_);
    const std::optional<Refusal>& refusal = admission.refusal;
    if (!refusal) return demand;
    return fail("refused: {}", refusal->blocker        ? cause_of(*refusal->blocker)
                               : refusal->code.empty() ? refusal->message
                                                       : refusal->code);
  }

  void arrive(size_t index, size_t place, WallTime not_before = {}) {
    const QueueDetails* details = workload_.jobs[index].details.get();
    if (details != nullptr && details->withdrawn) events_.emplace(*details->withdrawn, [=, this] { withdraw(index); });
    Result<Demand> demand = admit(index, place);
    if (!demand) return drop(index, demand.error().message);
    live_[index] = {.demand = *std::move(demand), .has_started = details != nullptr && !details->is_first};
    release(index, not_before);
  }

  // It is counted at the job's last attempt.
  void drop(size_t index, const std::string& why) {
    const PastJob* job = &workload_.jobs[index];
    while (job->details != nullptr && job->details->next_attempt) job = &workload_.jobs[*job->details->next_attempt];
    if (job->counted()) ++result_.dropped[why];
  }

  // Puts the job in line, now or later, unless it waits for another.
  void release(size_t index, WallTime not_before = {}) {
    const auto job = live_.find(index);
    const std::optional<WallTime> met = milestones_.met_from(index);
    if (job == live_.end() || !met || std::exchange(job->second.released, true)) return;
    const QueueDetails* details = workload_.jobs[index].details.get();
    const WallTime from = std::max({*met, not_before, details != nullptr ? details->not_before : WallTime{}});
    if (from <= now_) return enqueue(index);
    if (from == WallTime::max()) return;
    const bool is_reaction = details != nullptr && details->has_dependency && from == details->not_before;
    const auto join_line = [=, this] { enqueue(index); };
    events_.emplace(from, [=, this] { is_reaction ? reactions_.push_back(join_line) : join_line(); });
  }

  void enqueue(size_t index) {
    const auto job = live_.find(index);
    if (job == live_.end()) return;
    job->second.demand.eligible = std::chrono::floor<Seconds>(now_);
    queue_.add(index, job->second.demand);
  }

  // In a pool, the negotiator hands out what an ended job held before the queue hears of that end, and the queue
  // then hears of the end before it picks a job for the offer.
  void settle() {
    queue_.tell();
    for (bool more = true; more;) {
      const negotiator::Decisions decisions = scheduler_.cycle(now_);
      for (const negotiator::Grant& grant : decisions.grants) reactions_.emplace_back([this, grant] { start(grant); });
      for (const negotiator::ChangedReason& reason : decisions.reasons) {
        const Blocker& blocker = reason.blocker;
        queue_.on_reason(reason.group.group,
                         {cause_of(blocker), blocker.kind == BlockKind::token ? blocker.limit : ""});
      }
      for (const negotiator::TokenVerdict& verdict : decisions.tokens) on_verdict(verdict);
      for (const StopClaim& victim : decisions.victims) preempt(victim);
      more = decisions.unfinished || !decisions.victims.empty() || !decisions.tokens.empty();
      if (more) continue;
      more = !reactions_.empty();
      for (const std::function<void()>& reaction : std::exchange(reactions_, {})) reaction();
      queue_.tell();
    }
  }

  void reach(size_t index, bool is_start) {
    const QueueDetails* details = workload_.jobs[index].details.get();
    if (details == nullptr) return;
    for (const size_t freed : milestones_.reach(details->id, is_start, now_)) release(freed);
  }

  void preempt(const StopClaim& victim) {
    const auto running = running_.find(victim.claim);
    if (running == running_.end()) return take_back(victim.claim);
    ++result_.preemptions;
    end(running->second, victim.cause == EndCause::preempted);
  }

  // An offer that comes to nothing.
  void take_back(ClaimId offer) {
    if (scheduler_.find_claim(offer) == nullptr) return;
    scheduler_.release(offer, now_);
    scheduler_.drop_usage(offer);
  }

  void start(const negotiator::Grant& grant) {
    WaitsByCause waited;
    queue_.on_offered(grant.group.group);
    const bool stands = scheduler_.find_claim(grant.claim.id) != nullptr;
    const std::optional<size_t> index = stands ? queue_.take_for(grant.group.group, waited) : std::nullopt;
    if (!index) return take_back(grant.claim.id);
    LiveJob& job = live_.at(*index);
    for (const auto& [cause, length] : waited) job.waited[cause] += length;
    scheduler_.name_job(grant.claim.id, {job.demand.cluster, job.demand.first_proc}, 1);
    running_[grant.claim.id] = *index;
    job.claim = grant.claim.id;
    job.steps_done = 0;
    job.work_left = length_of(workload_.jobs[*index], grant.claim.facts.time_limit);
    busy_ += amount_of(grant.claim.charged, "cpu");
    if (!std::exchange(job.has_started, true)) reach(*index, true);
    work(*index);
  }

  static Millis length_of(const PastJob& past, std::optional<Seconds> limit) {
    const QueueDetails* details = past.details.get();
    const bool is_as_before = details != nullptr && details->time_limit && limit >= details->time_limit;
    return !limit || is_as_before ? past.run_time : std::min<Millis>(past.run_time, *limit);
  }

  // Until its next change of tokens, or its end.
  void work(size_t index) {
    LiveJob& job = live_.at(index);
    const QueueDetails* details = workload_.jobs[index].details.get();
    const bool has_step = details != nullptr && job.steps_done < details->token_steps.size();
    const TokenStep* step = has_step ? &details->token_steps[job.steps_done] : nullptr;
    const bool is_open_ended = details != nullptr && details->withdrawn;
    if (step == nullptr && is_open_ended) return;
    if (step != nullptr && step->after > job.work_left && !is_open_ended) step = nullptr;
    const Millis length = step != nullptr ? step->after : job.work_left;
    job.work_left -= length;
    job.next_event = events_.emplace(now_ + length, [=, this] {
      live_.at(index).next_event.reset();
      step != nullptr ? change_tokens(index, *step) : end(index, false);
    });
  }

  void change_tokens(size_t index, const TokenStep& step) {
    LiveJob& job = live_.at(index);
    ++job.steps_done;
    const Claim claim = *scheduler_.find_claim(job.claim.value_or(ClaimId{}));
    Tres kept = config::beyond(config::tokens_in(claim.charged), step.given_back);
    // Of several tokens that would do, the replay may have chosen another.
    if (!config::beyond(step.given_back, claim.charged).empty() && !job.demand.request.other_tokens.empty())
      kept.clear();
    if (!step.given_back.empty()) scheduler_.hold(config::with_tokens(*rules_, claim, kept), now_);
    if (step.taken.empty()) return work(index);
    scheduler_.want_tokens(
        {.claim = claim.id, .id = ++last_want_, .tokens = step.taken, .pinned = {{"", kept}}, .waits = true});
    job.asked_at = now_;
    job.asked_with = std::move(kept);
    ++asking_;
  }

  // A job that is refused its tokens goes on without them.
  void on_verdict(const negotiator::TokenVerdict& verdict) {
    if (!running_.contains(verdict.claim)) return;
    const size_t index = running_.at(verdict.claim);
    LiveJob& job = live_.at(index);
    const std::string token =
        workload_.jobs[index].details->token_steps[job.steps_done - 1].taken.begin()->first.substr(kTokenPrefix.size());
    job.waited[{"limit " + token + ", in mid-job", token}] +=
        now_ - std::exchange(job.asked_at, std::nullopt).value_or(now_);
    --asking_;
    if (!verdict.refusal) {
      add_to(job.asked_with, verdict.tokens);
      scheduler_.hold(config::with_tokens(*rules_, *scheduler_.find_claim(verdict.claim), job.asked_with), now_);
    }
    work(index);
  }

  void end(size_t index, bool requeue) {
    LiveJob& job = live_.at(index);
    const ClaimId id = std::exchange(job.claim, std::nullopt).value_or(ClaimId{});
    if (const auto event = std::exchange(job.next_event, std::nullopt)) events_.erase(*event);
    if (std::exchange(job.asked_at, std::nullopt)) --asking_;
    running_.erase(id);
    const Claim claim = *scheduler_.find_claim(id);
    busy_ -= amount_of(claim.charged, "cpu");
    scheduler_.release(id, now_);
    reactions_.emplace_back([=, this] {
      scheduler_.add_usage({0, id, claim.facts, claim.charged, claim.started, now_});
      queue_.on_ended(index);
      requeue ? enqueue(index) : leave(index);
    });
    if (requeue || !workload_.jobs[index].counted()) return;

    JobFate fate{.run = now_ - claim.started, .started = claim.started};
    for (const auto& [cause, length] : job.waited) {
      if (length == Millis{0}) continue;
      fate.wait += length;
      result_.wait_by_cause[cause.text] += length;
      if (!cause.token.empty()) result_.wait_by_token[cause.token] += length;
    }
    result_.fates[index] = fate;
  }

  void leave(size_t index) {
    if (live_.erase(index) > 0) counts_.on_admit_done(kReplayQueue, CallId{index + 1}, now_);
    const QueueDetails* details = workload_.jobs[index].details.get();
    if (details == nullptr || !details->next_attempt) return reach(index, false);
    arrive(*details->next_attempt, 0, now_ + details->pause);
  }

  // A job of unknown length leaves when it really did, whatever the replay has made of it.
  void withdraw(size_t index) {
    const auto job = live_.find(index);
    if (job != live_.end() && job->second.claim) return end(index, false);
    const bool has_started = job != live_.end() ? job->second.has_started : !workload_.jobs[index].details->is_first;
    if (!has_started) reach(index, true);
    queue_.withdraw(index);
    leave(index);
  }

  const Workload& workload_;
  const SimulatedPool& pool_;
  std::shared_ptr<const config::Rulebook> rules_;
  negotiator::Scheduler scheduler_;
  negotiator::SubmitCounts counts_;
  std::vector<const Machine*> machines_;
  std::map<std::string, int> outages_;  // under way, by machine
  WallTime now_;
  ReplayQueue queue_{workload_, scheduler_, now_};
  Milestones milestones_{workload_};
  std::map<size_t, LiveJob> live_;  // these by place in the workload
  std::map<ClaimId, size_t> running_;
  Events events_;
  std::vector<std::function<void()>> reactions_;  // the queue's, to what the negotiator has done
  int64_t asking_ = 0;
  uint64_t last_want_ = 0;
  Amount busy_;
  Replay result_;
};

}  // namespace

Replay replay(const Workload& workload, const SimulatedPool& pool, const std::function<void(size_t)>& progress) {
  std::vector<size_t> arrivals(workload.jobs.size());
  std::iota(arrivals.begin(), arrivals.end(), 0);
  std::erase_if(arrivals, [&](size_t at) { return workload.jobs[at].details && !workload.jobs[at].details->is_first; });
  std::stable_sort(arrivals.begin(), arrivals.end(),
                   [&](size_t a, size_t b) { return workload.jobs[a].submitted < workload.jobs[b].submitted; });
  const WallTime start = arrivals.empty() ? WallTime{} : workload.jobs[arrivals.front()].submitted;
  return Replayer(workload, pool, start).run(arrivals, progress);
}

}  // namespace allot::tools
