#include "tools/simulate/replay.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "config/rules/admission.h"
#include "negotiator/core/submit_counts.h"
#include "schema/resources/amount.h"
#include "schema/resources/slot_match.h"

namespace allot::tools {
namespace {

const std::string kReplayQueue = "log";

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
        rules_(std::make_shared<config::Rulebook>(pool.policy, pool.machines)),
        scheduler_(rules_, ClaimId{1}, start),
        now_(start) {
    result_.dropped = workload.dropped;
    result_.fates.resize(workload.jobs.size());
    counts_.set_rules(rules_);
    for (const Machine& machine : pool.machines) {
      scheduler_.set_machine(machine, true);
      machines_.push_back(&machine);
      for (const Slot& slot : machine.slots) result_.cpus += amount_of(slot.capacity, "cpu").real();
    }
    for (const auto& [token, command] : pool.policy.settings.tokens.probes) scheduler_.set_supply(token, {});
  }

  Replay run(const std::vector<size_t>& arrivals, const std::function<void(size_t)>& progress) {
    // Waiting jobs that nothing but time could help get this long after the last other event.
    constexpr std::chrono::days kPatience{15};
    WallTime last_event = now_;
    for (size_t next = 0;;) {
      std::optional<WallTime> due;
      if (next < arrivals.size()) due = workload_.jobs[arrivals[next]].submitted;
      if (!endings_.empty()) due = std::min(due.value_or(WallTime::max()), endings_.begin()->first);
      const auto deadline = waiting_ > 0 ? scheduler_.next_deadline() : std::nullopt;
      if (deadline && (due ? *deadline < *due : *deadline < last_event + kPatience)) {
        now_ = std::max(*deadline, now_ + Millis{1});
      } else if (due) {
        now_ = last_event = std::max(now_, *due);
      } else {
        break;
      }
      while (!endings_.empty() && endings_.begin()->first <= now_) end(endings_.begin()->second, false);
      for (; next < arrivals.size() && workload_.jobs[arrivals[next]].submitted <= now_; ++next)
        arrive(arrivals[next], next);
      decide();
      result_.load.push_back({now_, busy_.real(), waiting_});
      if (progress) progress(next);
    }
    for (const auto& [group, job] : live_) ++result_.dropped["never started: " + job.cause];
    return std::move(result_);
  }

 private:
  struct LiveJob {
    size_t index = 0;
    Demand demand;
    std::string cause;
    std::string token;
    WallTime since{};  // of its present cause, or of its start
    std::map<std::string, Millis> waited;
    std::map<std::string, Millis> waited_for_tokens;
  };

  struct Attempt {
    GroupId group{};
    WallTime ends{};
  };

  // On the fewest machines that can hold it, unless the log says how many it had.
  std::optional<Request> shaped(const Request& asked) const {
    const int32_t most = asked.machines > 0 ? asked.machines : static_cast<int32_t>(machines_.size());
    for (int32_t count = std::max(asked.machines, 1); count <= most; ++count) {
      Request request = spread_over(asked, count);
      if (!why_never_fits(request, machines_)) return request;
    }
    return std::nullopt;
  }

  void use_known_names(JobFacts& facts) {
    const auto keep_if = [&](std::string& name, const void* known, std::string_view kind) {
      if (name.empty() || known != nullptr) return;
      ++result_.renamed[fmt::format("{} {}", kind, std::exchange(name, ""))];
    };
    keep_if(facts.account, rules_->account(facts.account), "account");
    keep_if(facts.qos, rules_->qos(facts.qos), "QoS");
    if (rules_->policy().settings.partitions.empty()) facts.partition.clear();
    keep_if(facts.partition, rules_->partition(facts.partition), "partition");
  }

  void arrive(size_t index, size_t place) {
    const PastJob& past = workload_.jobs[index];
    std::optional<Request> request = shaped(past.request);
    if (!request) {
      ++result_.dropped["larger than the pool"];
      return;
    }
    use_known_names(request->facts);
    config::Admission admission = config::admit(*rules_, {.request = *std::move(request)}, now_);
    const GroupId group{place + 1};
    Demand demand{group,         1, static_cast<int64_t>(place + 1), 0, now_, now_,
                  past.priority, 0, std::move(admission.request)};
    if (!admission.refusal)
      admission.refusal = counts_.admit(kReplayQueue, {CallId{place + 1}, {demand}}, scheduler_, now_);
    if (const std::optional<Refusal>& refusal = admission.refusal) {
      ++result_.dropped["refused: " + (refusal->blocker        ? cause_of(*refusal->blocker)
                                       : refusal->code.empty() ? refusal->message
                                                               : refusal->code)];
      return;
    }
    enqueue(live_[group] = {index, std::move(demand)});
  }

  void enqueue(LiveJob& job) {
    job.since = now_;
    ++waiting_;
    scheduler_.set_demand(kReplayQueue, job.demand);
  }

  void charge_wait(LiveJob& job) const {
    const Millis length = now_ - std::exchange(job.since, now_);
    if (length == Millis{0}) return;
    job.waited[job.cause] += length;
    if (!job.token.empty()) job.waited_for_tokens[job.token] += length;
  }

  void decide() {
    for (bool more = true; more;) {
      const negotiator::Decisions decisions = scheduler_.cycle(now_);
      for (const negotiator::Grant& grant : decisions.grants) start(grant);
      for (const negotiator::ChangedReason& reason : decisions.reasons) {
        LiveJob& job = live_.at(reason.group.group);
        charge_wait(job);
        job.cause = cause_of(reason.blocker);
        job.token = reason.blocker.kind == BlockKind::token ? reason.blocker.limit : "";
      }
      for (const StopClaim& victim : decisions.victims) {
        ++result_.preemptions;
        end(victim.claim, victim.cause == EndCause::preempted);
      }
      more = decisions.unfinished || !decisions.victims.empty();
    }
  }

  void start(const negotiator::Grant& grant) {
    LiveJob& job = live_.at(grant.group.group);
    charge_wait(job);
    --waiting_;
    scheduler_.name_job(grant.claim.id, {job.demand.cluster, 0}, 1);
    scheduler_.remove_group(grant.group);
    const Seconds run = workload_.jobs[job.index].run_time;
    const WallTime ends = now_ + std::min(run, grant.claim.facts.time_limit.value_or(run));
    attempts_[grant.claim.id] = {grant.group.group, ends};
    endings_.emplace(ends, grant.claim.id);
    busy_ += amount_of(grant.claim.charged, "cpu");
  }

  void end(ClaimId id, bool requeue) {
    const Attempt attempt = attempts_.extract(id).mapped();
    endings_.erase({attempt.ends, id});
    const Claim claim = *scheduler_.find_claim(id);
    busy_ -= amount_of(claim.charged, "cpu");
    scheduler_.release(id, now_);
    scheduler_.add_usage({0, id, claim.facts, claim.charged, claim.started, now_});
    LiveJob& job = live_.at(attempt.group);
    if (requeue) return enqueue(job);

    const auto seconds = [](Millis length) { return std::chrono::round<Seconds>(length); };
    JobFate fate{.run = seconds(now_ - claim.started)};
    for (const auto& [cause, length] : job.waited) {
      fate.wait += seconds(length);
      result_.wait_by_cause[cause] += seconds(length);
    }
    for (const auto& [token, length] : job.waited_for_tokens) result_.wait_by_token[token] += seconds(length);
    result_.fates[job.index] = fate;
    counts_.on_admit_done(kReplayQueue, CallId{static_cast<uint64_t>(attempt.group)}, now_);
    live_.erase(attempt.group);
  }

  const Workload& workload_;
  std::shared_ptr<const config::Rulebook> rules_;
  negotiator::Scheduler scheduler_;
  negotiator::SubmitCounts counts_;
  std::vector<const Machine*> machines_;
  WallTime now_;
  std::map<GroupId, LiveJob> live_;
  std::map<ClaimId, Attempt> attempts_;
  std::set<std::pair<WallTime, ClaimId>> endings_;
  int64_t waiting_ = 0;
  Amount busy_;
  Replay result_;
};

}  // namespace

Replay replay(const Workload& workload, const SimulatedPool& pool, const std::function<void(size_t)>& progress) {
  std::vector<size_t> arrivals(workload.jobs.size());
  std::iota(arrivals.begin(), arrivals.end(), 0);
  std::stable_sort(arrivals.begin(), arrivals.end(),
                   [&](size_t a, size_t b) { return workload.jobs[a].submitted < workload.jobs[b].submitted; });
  const WallTime start = arrivals.empty() ? WallTime{} : workload.jobs[arrivals.front()].submitted;
  return Replayer(workload, pool, start).run(arrivals, progress);
}

}  // namespace allot::tools
