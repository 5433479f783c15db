#include "negotiator/forecast/projection.h"

#include <algorithm>

#include "schema/base/units.h"
#include "schema/resources/blocker_text.h"

namespace allot::negotiator::forecast {
namespace {

// Some deadlines come back for ever, as those of a weekly cap do. After so many that led to nothing they are followed
// in ever longer strides, and at last not at all.
constexpr int64_t kExactIdleSteps = 64;
constexpr int64_t kStepsOfOneStride = 8;
constexpr int64_t kMostDoublings = 25;
// No sum of time limits may overflow a date.
constexpr std::chrono::days kHorizon{366 * 1000};

ClaimId next_claim_of(const ToldState& told) {
  return ClaimId{told.claims.empty() ? 1 : static_cast<uint64_t>(told.claims.back().claim.id) + 1};
}

}  // namespace

Projection::Projection(const Backlog& backlog, Premise premise)
    : backlog_(backlog),
      premise_(std::move(premise)),
      now_(backlog.told.now),
      scheduler_(premise_.rules ? premise_.rules : backlog.told.rules, next_claim_of(backlog.told), now_) {
  for (const Batch& batch : backlog.batches) batches_.push_back(&batch);
  for (const auto& [place, batch] : premise_.batches) {
    batches_.resize(std::max(batches_.size(), place + 1));
    batches_[place] = &batch;
  }
  fates_.resize(batches_.size());
  for (size_t place = 0; place < batches_.size(); ++place) {
    const int64_t offered = fates_[place].started = batches_[place]->offered;
    if (offered > 0) fates_[place].starts.push_back({now_, offered, batches_[place]->demand.request.facts.time_limit});
  }
  load();
}

void Projection::load() {
  const ToldState& told = backlog_.told;
  if (told.counts_gpus_singly) scheduler_.count_gpus_singly();
  for (const auto& [machine, open] : told.hosts)
    premise_.reshape ? scheduler_.set_machine(premise_.reshape(machine), open) : scheduler_.set_machine(machine, open);
  for (const ToldState::Use& use : told.usage) scheduler_.restore_usage(use.total);
  for (const auto* supplies : {&told.supplies, &premise_.supplies}) {
    for (const auto& [token, supply] : *supplies) scheduler_.set_supply(token, supply);
  }
  for (const auto& [claim, stopping] : told.claims) {
    scheduler_.hold(claim, now_);
    begin_run(claim, std::nullopt);
    if (stopping) end_at(claim.id, now_);
  }
  queues_.emplace(scheduler_, backlog_, batches_);
}

void Projection::begin_run(const Claim& claim, std::optional<size_t> place) {
  runs_[claim.id] = {place, WallTime::max()};
  const Settings& settings = (premise_.rules ? premise_.rules : backlog_.told.rules)->policy().settings;
  if (const auto limit = claim.facts.time_limit)
    end_at(claim.id, claim.started + *limit + std::min<Seconds>(settings.jobs.over_time_limit, kHorizon));
  if (premise_.run_times != nullptr) {
    if (const auto length = premise_.run_times->likely(claim, now_ - claim.started))
      end_at(claim.id, claim.started + *length);
  }
  if (runs_[claim.id].ends != WallTime::max()) return;
  held_for_ever_.emplace("jobs");
  for (const auto& entry : claim.charged) held_for_ever_.insert(entry.first);
}

// Unless it ends sooner.
void Projection::end_at(ClaimId claim, WallTime time) {
  Run& run = runs_.at(claim);
  if (time >= run.ends) return;
  ends_.erase({run.ends, claim});
  ends_.emplace(run.ends = std::max(time, now_), claim);
}

void Projection::end_due_runs() {
  while (!ends_.empty() && ends_.begin()->first <= now_) {
    const ClaimId id = ends_.extract(ends_.begin()).value().second;
    const Run run = runs_.extract(id).mapped();
    const Claim claim = *scheduler_.find_claim(id);
    scheduler_.release(id, now_);
    scheduler_.add_usage({0, id, claim.facts, claim.charged, claim.started, now_});
    queues_->end(claim, run.place, run.requeues, now_);
    idle_steps_ = 0;
  }
}

void Projection::take(Grant& grant) {
  Claim& claim = grant.claim;
  const size_t place = QueueModel::place_of(grant.group);
  const auto taken = queues_->start(place, now_);
  if (!taken) {
    scheduler_.release(claim.id, now_);
    return scheduler_.drop_usage(claim.id);
  }
  scheduler_.name_job(claim.id, {claim.job.cluster, taken->proc}, 1);
  begin_run(claim, place);
  idle_steps_ = 0;
  if (!taken->is_first_attempt) return;
  Fate& fate = fates_[place];
  ++fate.started;
  if (fate.starts.empty() || fate.starts.back().at != now_) {
    fate.starts.push_back({.at = now_, .time_limit = claim.facts.time_limit, .charged = std::move(claim.charged)});
    for (ClaimPart& part : claim.parts) fate.starts.back().machines.push_back(std::move(part.machine));
  }
  ++fate.starts.back().jobs;
}

void Projection::take(Decisions decisions) {
  for (Grant& grant : decisions.grants) take(grant);
  for (const StopClaim& victim : decisions.victims) {
    const auto run = runs_.find(victim.claim);
    if (run == runs_.end()) continue;
    run->second.requeues = victim.cause == EndCause::preempted;
    if (!run->second.place) victims_.push_back(victim.claim);
    end_at(victim.claim, now_ + victim.grace.value_or(Seconds{}));
  }
  for (ChangedReason& changed : decisions.reasons) {
    if (const size_t place = QueueModel::place_of(changed.group); place < fates_.size()) {
      fates_[place].could_run = fates_[place].could_run || !changed.blocker.never;
      fates_[place].reason = std::make_unique<Blocker>(std::move(changed.blocker));
    }
  }
}

void Projection::settle(const Effort& effort) {
  for (bool more = true; more && !is_cut_short_; is_cut_short_ = effort.is_spent()) {
    end_due_runs();
    queues_->let_go(now_);
    for (bool unfinished = true; unfinished && !effort.is_spent();) {
      Decisions decisions = scheduler_.cycle(now_);
      unfinished = decisions.unfinished;
      take(std::move(decisions));
      unfinished = unfinished || scheduler_.next_deadline().value_or(WallTime::max()) <= now_;
    }
    more = (!ends_.empty() && ends_.begin()->first <= now_) || queues_->next_to_go().value_or(WallTime::max()) <= now_;
  }
}

void Projection::settle() {
  // Its bound is on cycles, so that however long the queue, each job is tried.
  const int64_t cycles_in_a_second = 1000 + std::ssize(batches_);
  int64_t cycles = 0;
  settle(Effort([&] { return Millis(++cycles * 1000 / cycles_in_a_second); }));
}

std::optional<WallTime> Projection::next_event() {
  WallTime next = queues_->next_to_go().value_or(WallTime::max());
  if (!ends_.empty()) next = std::min(next, ends_.begin()->first);
  const int64_t doublings = std::max<int64_t>(++idle_steps_ - kExactIdleSteps, 0) / kStepsOfOneStride;
  if (const auto deadline = scheduler_.next_deadline(); deadline && doublings <= kMostDoublings)
    next = std::min(next, std::max(*deadline, now_ + (doublings > 0 ? Seconds{int64_t{1} << doublings} : Millis{1})));
  return next > backlog_.told.now + kHorizon ? std::nullopt : std::optional(next);
}

void Projection::run(const WorkClock& clock, std::optional<BatchJob> job, WallTime until) {
  settle();
  const Effort effort(clock);
  while (queues_->has_waiting() && !is_cut_short_ && !(job && started(job->place) > job->ordinal)) {
    const std::optional<WallTime> next = next_event();
    if (!next || *next > until) return;
    now_ = *next;
    settle(effort);
  }
}

std::optional<WallTime> Projection::start_of(BatchJob job) const {
  for (const Start& start : starts(job.place)) {
    if ((job.ordinal -= start.jobs) < 0) return start.at;
  }
  return std::nullopt;
}

std::string Projection::why_unstarted(size_t place) const {
  if (!batch(place).stuck.empty()) return batch(place).stuck;
  const Blocker* blocker = reason(place);
  if (blocker != nullptr && blocker->never) {
    return fates_[place].could_run ? "it may still be waiting when this stops it for good: " + describe(*blocker)
                                   : "it can never run as it is";
  }
  if (is_cut_short_) return "the queue is too long to be forecast beyond " + format_timestamp(now_);
  if (!queues_->is_let_go(place)) return "it depends on a job whose start or end cannot be foreseen";
  if (queues_->is_capped(place)) return "the jobs that fill its submission's cap have no time limit";
  if (blocker == nullptr) return "nothing that is foreseen lets it start";
  const bool lacks_room = blocker->kind == BlockKind::resources || blocker->kind == BlockKind::priority;
  if (lacks_room ? !held_for_ever_.empty()
                 : held_for_ever_.contains(blocker->resource) && blocker->wanted <= blocker->maximum)
    return "it waits behind jobs that have no time limit";
  return "nothing that is foreseen clears this: " + describe(*blocker);
}

std::vector<std::optional<int64_t>> Projection::jobs_ahead() const {
  std::vector<std::optional<int64_t>> ahead(size());
  int64_t jobs = 0;
  for (const GroupKey& key : scheduler_.line(now_)) {
    const size_t place = QueueModel::place_of(key);
    if (place >= size()) continue;
    ahead[place] = jobs;
    jobs += scheduler_.waiting_in(key).count;
  }
  return ahead;
}

Explanation Projection::explain(BatchJob job) const {
  ExplainDemand query{batch(job.place).demand, job.ordinal - started(job.place)};
  query.demand.group = queues_->key_of(job.place).group;
  return scheduler_.explain(batch(job.place).submitter, query, now_);
}

}  // namespace allot::negotiator::forecast
