#include "negotiator/forecast/queue_model.h"

#include <algorithm>

#include "config/rules/held_tokens.h"
#include "schema/resources/amount.h"

namespace allot::negotiator::forecast {
namespace {

// An uneven job asks for as many tasks again, each with the CPUs and memory that one has now.
void spread_as_held(const Claim& claim, Request& request) {
  Spread& spread = request.spread.emplace(Spread{.min_machines = 1, .tasks_in_unit = 1});
  for (const ClaimPart& part : claim.parts) spread.units += part.tasks;
  for (const char* resource : {"cpu", "mem"})
    request.per_machine[resource] =
        spread.per_unit[resource] = {amount_of(claim.charged, resource).ticks / spread.units};
  request.machines = 1;
  for (auto& [resource, amount] : request.per_machine) {
    for (const ClaimPart& part : claim.parts) amount = std::min(amount, amount_of(part.resources, resource));
  }
}

}  // namespace

QueueModel::QueueModel(Scheduler& scheduler, const Backlog& backlog, const std::vector<const Batch*>& batches)
    : scheduler_(scheduler) {
  const WallTime now = backlog.told.now;
  queued_.reserve(batches.size());
  for (const Batch* batch : batches) {
    const int64_t terms = std::ssize(batch->awaited);
    queued_.push_back({.batch = batch,
                       .waiting = batch->demand.count,
                       .unmet = batch->awaits_any ? std::min<int64_t>(terms, 1) : terms,
                       .from = batch->not_before});
  }
  find_caps(backlog);
  find_watches(backlog);
  for (const auto& [claim, stopping] : backlog.told.claims) {
    Cluster* cluster = find_cluster(claim.submitter, claim.job.cluster);
    if (cluster != nullptr) ++cluster->unended;
    if (cluster != nullptr && cluster->cap != nullptr) ++cluster->cap->running;
  }
  for (Queued& queued : queued_) {
    if (queued.batch->stuck.empty()) unstarted_ += queued.waiting;
    queued.cluster = find_cluster(queued.batch->submitter, queued.batch->demand.cluster);
    if (queued.cluster == nullptr) continue;
    queued.cluster->unstarted += queued.waiting + queued.batch->offered;
    queued.cluster->unended += queued.waiting;
  }

  std::multimap<int64_t, size_t> promoted;
  for (size_t place = 0; place < queued_.size(); ++place) {
    const Batch& batch = *queued_[place].batch;
    for (int64_t job = 0; job < batch.offered; ++job) take_proc(queued_[place], now);
    if (batch.stuck.empty() && batch.awaited.empty() && batch.not_before > now) due_.emplace(batch.not_before, place);
    if (!batch.waits_for_pool(now)) continue;
    tell(place, batch.demand.eligible);
    scheduler_.restore_standing(key_of(place), {.ages_from = batch.standing.ages_from});
    if (batch.standing.promoted > 0 && batch.demand.count > 0) promoted.emplace(batch.standing.promoted, place);
  }
  for (const auto& [turn, place] : promoted) scheduler_.restore_standing(key_of(place), {.promoted = turn});
}

void QueueModel::find_caps(const Backlog& backlog) {
  for (const auto& [submitter, shared] : backlog.shared_caps) {
    Cap& cap = caps_.emplace_back();
    for (const int64_t number : shared.clusters) clusters_[{number, submitter}].cap = &cap;
  }
  for (size_t place = 0; place < queued_.size(); ++place) {
    const Batch& batch = *queued_[place].batch;
    if (batch.max_running <= 0) continue;
    Cap*& cap = clusters_[{batch.demand.cluster, batch.submitter}].cap;
    if (cap == nullptr) cap = &caps_.emplace_back();
    cap->batches.push_back(place);
  }
}

// A job awaits a cluster of its own submit daemon, or else the one of that number elsewhere.
void QueueModel::find_watches(const Backlog& backlog) {
  if (std::ranges::all_of(queued_, [](const Queued& queued) { return queued.batch->awaited.empty(); })) return;
  std::set<std::pair<int64_t, std::string_view>> known;
  for (const Queued& queued : queued_) known.emplace(queued.batch->demand.cluster, queued.batch->submitter);
  for (const auto& [claim, stopping] : backlog.told.claims) known.emplace(claim.job.cluster, claim.submitter);
  for (size_t place = 0; place < queued_.size(); ++place) {
    const Batch& batch = *queued_[place].batch;
    for (const AwaitedJobs& term : batch.awaited) {
      auto target = known.find({term.cluster, batch.submitter});
      if (target == known.end()) target = known.lower_bound({term.cluster, ""});
      if (target == known.end() || target->first != term.cluster || !batch.stuck.empty()) continue;
      clusters_[{term.cluster, std::string(target->second)}].watches.emplace(term.proc, Watch{place, &term});
    }
  }
}

QueueModel::Cluster* QueueModel::find_cluster(const std::string& submitter, int64_t number) {
  const auto found = clusters_.empty() ? clusters_.end() : clusters_.find({number, submitter});
  return found == clusters_.end() ? nullptr : &found->second;
}

int64_t QueueModel::startable(const Queued& queued) const {
  if (queued.batch->max_running <= 0) return queued.waiting;
  return std::clamp<int64_t>(queued.batch->max_running - queued.cluster->cap->running, 0, queued.waiting);
}

bool QueueModel::is_capped(size_t place) const {
  return queued_[place].waiting > 0 && startable(queued_[place]) == 0;
}

void QueueModel::tell(size_t place, WallTime eligible) {
  Queued& queued = queued_[place];
  queued.is_let_go = true;
  Demand demand = queued.batch->demand;
  demand.group = key_of(place).group;
  demand.count = startable(queued);
  demand.eligible = eligible;
  scheduler_.set_demand(queued.batch->submitter, demand);
}

void QueueModel::let_go(WallTime now) {
  while (!due_.empty() && due_.begin()->first <= now) tell(due_.extract(due_.begin()).value().second, now);
}

std::optional<WallTime> QueueModel::next_to_go() const {
  return due_.empty() ? std::nullopt : std::optional(due_.begin()->first);
}

void QueueModel::count_running(Cluster* cluster, int64_t jobs) {
  if (cluster == nullptr || cluster->cap == nullptr) return;
  cluster->cap->running += jobs;
  for (const size_t place : cluster->cap->batches) {
    if (queued_[place].is_let_go) scheduler_.set_count(key_of(place), startable(queued_[place]));
  }
}

int64_t QueueModel::take_proc(Queued& queued, WallTime now) {
  const ProcRange& range = queued.batch->procs[queued.range];
  const int64_t proc = range.first + queued.offset * range.step;
  if (++queued.offset >= range.count) {
    ++queued.range;
    queued.offset = 0;
  }
  if (queued.cluster == nullptr) return proc;
  fire(*queued.cluster, proc, true, now);
  if (--queued.cluster->unstarted == 0) fire(*queued.cluster, std::nullopt, true, now);
  return proc;
}

std::optional<QueueModel::Taken> QueueModel::start(size_t place, WallTime now) {
  Queued& queued = queued_[place];
  if (startable(queued) == 0) return std::nullopt;
  --queued.waiting;
  Taken taken{.is_first_attempt = queued.requeued.empty()};
  if (taken.is_first_attempt) {
    --unstarted_;
    taken.proc = take_proc(queued, now);
  } else {
    taken.proc = queued.requeued.back();
    queued.requeued.pop_back();
  }
  count_running(queued.cluster, 1);
  return taken;
}

void QueueModel::fire(Cluster& cluster, std::optional<int64_t> proc, bool started, WallTime now) {
  for (auto [at, end] = cluster.watches.equal_range(proc); at != end; ++at) {
    const auto& [place, term] = at->second;
    Queued& queued = queued_[place];
    if (term->to_start != started || queued.unmet == 0) continue;
    queued.from = std::max(queued.from, now + term->delay);
    if (--queued.unmet == 0) due_.emplace(queued.from, place);
  }
}

// A claim does not keep its job's request, so the job joins its like, or else asks again for what it was given.
size_t QueueModel::home_of(const Claim& claim, WallTime now) {
  for (size_t place = by_cluster_.size(); place < queued_.size(); ++place)
    by_cluster_.emplace(queued_[place].batch->demand.cluster, place);
  for (auto [at, end] = by_cluster_.equal_range(claim.job.cluster); at != end; ++at) {
    const Queued& queued = queued_[at->second];
    if (queued.is_let_go && queued.batch->submitter == claim.submitter) return at->second;
  }
  Request request{.facts = claim.facts,
                  .per_machine = claim.parts.empty() ? Tres{} : claim.parts.front().resources,
                  .tokens = config::tokens_in(claim.charged),
                  .machines = static_cast<int32_t>(claim.parts.size())};
  if (claim.drawn) request.facts.reservation.clear();
  if (!claim.parts.empty() && claim.parts.front().tasks > 0) spread_as_held(claim, request);
  remade_.push_back({claim.submitter,
                     {.cluster = claim.job.cluster,
                      .first_proc = claim.job.proc,
                      .submitted = claim.started,
                      .request = std::move(request)}});
  queued_.push_back({.batch = &remade_.back(), .cluster = find_cluster(claim.submitter, claim.job.cluster)});
  tell(queued_.size() - 1, now);
  return queued_.size() - 1;
}

void QueueModel::end(const Claim& claim, std::optional<size_t> place, bool requeued, WallTime now) {
  Cluster* cluster = find_cluster(claim.submitter, claim.job.cluster);
  count_running(cluster, -1);
  if (requeued) {
    const size_t home = place ? *place : home_of(claim, now);
    Queued& queued = queued_[home];
    queued.requeued.push_back(claim.job.proc);
    ++queued.waiting;
    scheduler_.set_count(key_of(home), startable(queued));
  } else if (cluster != nullptr) {
    if (claim.attempt > 0) fire(*cluster, claim.job.proc, false, now);
    if (--cluster->unended == 0) fire(*cluster, std::nullopt, false, now);
  }
}

}  // namespace allot::negotiator::forecast
