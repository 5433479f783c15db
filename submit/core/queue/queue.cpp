#include "submit/core/queue/queue.h"

#include <algorithm>

namespace allot::submit {
namespace {

constexpr size_t kParsedAdsKept = 1024;
// A block with more terms is not stored again for each that is settled.
constexpr size_t kMostTermsRewritten = 16;

std::string encode_record(std::string ad, int64_t cluster, const ProcRange& procs, const Extras* extras) {
  BlockRecord record{.cluster = cluster, .procs = procs};
  if (extras != nullptr) {
    record.attempt = extras->attempt;
    record.dependencies = extras->dependencies;
    record.steps = extras->steps;
  }
  return std::move(ad) + wire::encode(record);
}

}  // namespace

Cluster& Queue::add_cluster(const ClusterRecord& record) {
  auto& owner = owners_[record.owner.uid];
  if (!owner || *owner != record.owner) owner = std::make_shared<const Caller>(record.owner);
  Cluster& cluster = clusters_[record.number];
  cluster.number = record.number;
  cluster.owner = owner;
  cluster.ad = SharedAd(texts_, record.ad);
  cluster.procs = record.procs;
  int64_t record_bytes = 0;
  for (const auto& [name, expression] : record.ad) record_bytes += std::ssize(name) + std::ssize(expression) + 6;
  cluster.stored_bytes = bytes_on_disk(record_bytes);
  for (const auto& [name, expression] : record.ad) {
    if (!iequals(name, attr::kThrottleGroup)) continue;
    const std::pair key(record.owner.uid, expression);
    cluster.throttle = throttles_.try_emplace(key, std::make_shared<Throttle>(key)).first->second;
    cluster.throttle->clusters.insert(cluster.number);
  }
  if (!loading_) changes_.opened.push_back(record);
  return cluster;
}

Block& Queue::add(Cluster& cluster, const ProcRange& procs, std::string ad, Extras extras, IndexKeys keys) {
  cluster.queued += procs.count;
  size_ += procs.count;
  return file(cluster, procs, std::move(ad), std::move(extras), std::move(keys));
}

Block& Queue::file(Cluster& cluster, const ProcRange& procs, std::string ad, Extras extras, IndexKeys keys) {
  Block block{.cluster = &cluster, .procs = procs, .ad = std::move(ad), .status = keys.status};
  if (extras.attempt || extras.dependencies || !extras.steps.empty()) {
    block.extras = std::make_unique<Extras>(std::move(extras));
  }
  if (keys.status != JobStatus::removed && keys.status != JobStatus::completed) {
    block.tally = &*tallies_.try_emplace(std::move(keys.facts)).first;
  }
  if (!keys.name.empty()) {
    block.name = &names_.entry({cluster.owner->uid, std::move(keys.name), cluster.number});
  }
  cluster.capped = cluster.capped || keys.max_running > 0;

  const bool waits = keys.status == JobStatus::idle && block.attempt() == nullptr;
  if (waits) {
    const DependencyVerdict verdict =
        block.dependencies() ? verdict_of(*block.dependencies()) : DependencyVerdict{DependencyState::met};
    block.not_before = std::max(keys.not_before, verdict.from);
    if (verdict.state != DependencyState::met) {
      block.wait = verdict.state == DependencyState::open ? Wait::dependency : Wait::failed_dependency;
    } else if (block.not_before > now_.wall) {
      block.wait = verdict.from > keys.not_before ? Wait::dependency_delay : Wait::begin_time;
      block.review_at = block.not_before;
    }
  }
  Block& filed = insert(std::move(block));
  if (waits && filed.wait == Wait::none) regroup(filed, std::move(keys));
  release_names();
  return filed;
}

void Queue::regroup(Block& block, IndexKeys keys) {
  if (block.group != nullptr) groups_.leave(*block.group, block.procs);
  block.group = &groups_.join(block.cluster->number, std::move(keys.demand), keys.max_running,
                              keys.eligible.value_or(std::chrono::floor<Seconds>(now_.wall)), block.procs);
  if (block.cluster->throttle) groups_.put_under(block.cluster->throttle, *block.group);
}

void Queue::count(const Block& block, int64_t sign) {
  if (block.tally != nullptr) {
    block.tally->second.count += sign * block.procs.count;
    if (!std::exchange(block.tally->second.dirty, true)) changed_tallies_.push_back(block.tally);
  }
  if (block.name != nullptr) block.name->second += sign * block.procs.count;
  if (block.attempt() != nullptr) {
    block.cluster->running += sign;
    if (const std::shared_ptr<Throttle>& throttle = block.cluster->throttle) {
      throttle->running += sign;
      groups_.touch(throttle);
    } else if (block.cluster->capped) {
      groups_.touch_cluster(block.cluster->number);
    }
  }
}

Block& Queue::insert(Block block) {
  const JobId key = block.key();
  const auto [entry, is_new] = blocks_.emplace(row_id(key), std::move(block));
  ALLOT_INVARIANT(is_new);
  Block& inserted = entry->second;
  count(inserted, 1);
  if (const Dependencies* dependencies = inserted.dependencies()) {
    watches_.add(key, *dependencies);
    inserted.is_decided = verdict_of(*dependencies).state != DependencyState::open;
    inserted.extras->open_terms = 0;
    for (const DependencyTerm& term : dependencies->terms) {
      if (term.state != DependencyState::open) continue;
      ++inserted.extras->open_terms;
      if (!term.queue.empty()) remote_targets_.emplace(term.cluster, term.queue);
    }
  }
  if (const Attempt* attempt = inserted.attempt()) claims_.emplace(attempt->claim.id, key);
  if (inserted.review_at != WallTime::max()) reviews_.insert(inserted.cluster->owner->uid, inserted.review_at, key);
  mark_changed(key);
  return inserted;
}

Block Queue::extract(Block& block) {
  const JobId key = block.key();
  count(block, -1);
  if (const Dependencies* dependencies = block.dependencies()) {
    watches_.remove(key, *dependencies);
    if (dependencies->terms.size() > kMostTermsRewritten) changes_.terms.push_back({key});
  }
  if (block.group != nullptr) groups_.leave(*block.group, block.procs);
  if (const Attempt* attempt = block.attempt()) claims_.erase(attempt->claim.id);
  reviews_.erase(block.cluster->owner->uid, block.review_at, key);
  mark_changed(key);
  return std::move(blocks_.extract(row_id(key)).mapped());
}

void Queue::insert_part(const Block& whole, const ProcRange& procs) {
  if (procs.count == 0) return;
  insert({whole.cluster, procs, whole.ad, whole.extras ? std::make_unique<Extras>(*whole.extras) : nullptr, whole.group,
          whole.tally, whole.name, whole.not_before, whole.review_at, whole.status, whole.wait, whole.stale});
  if (whole.group != nullptr) groups_.add(*whole.group, procs);
}

Jobs Queue::view(const Block& block) {
  Jobs jobs{block.extras ? *block.extras : Extras{}, block.cluster, block.procs,
            stored_ad(block.own_text(), cluster_ad(*block.cluster))};
  add_id(jobs.ad, submitter_, jobs.first());
  return jobs;
}

Block Queue::cut_out(Block& block, ProcRange procs) {
  Block whole = extract(block);
  insert_part(whole, clip(whole.procs, 0, procs.first - 1));
  insert_part(whole, clip(whole.procs, last_proc(procs) + 1));
  if (whole.name != nullptr) names_.note_if_unused(*whole.name);
  whole.procs = procs;
  return whole;
}

Jobs Queue::take(Block& block, ProcRange procs) {
  return view(cut_out(block, procs));
}

Jobs Queue::take(Block& block, ProcRange procs, Jobs viewed) {
  cut_out(block, procs);
  if (std::exchange(viewed.procs, procs).first != procs.first) add_id(viewed.ad, submitter_, viewed.first());
  return viewed;
}

Block& Queue::put(Jobs jobs, IndexKeys keys) {
  if (keys.status != JobStatus::idle) moved_.push_back(jobs.cluster->number);
  Extras& extras = jobs;
  return file(*jobs.cluster, jobs.procs, pack(jobs.ad), std::move(extras), std::move(keys));
}

void Queue::annotate(Block& block, Jobs jobs) {
  block.ad = pack(jobs.ad);
  block.extras->steps = std::move(jobs.steps);
}

void Queue::add_history(const Jobs& jobs, bool earlier_attempt) {
  const Extras steps{.steps = jobs.steps};
  std::string record = encode_record(pack(jobs.ad), jobs.cluster->number, jobs.procs, &steps);
  counters_.history_end += bytes_on_disk(std::ssize(record));
  // With a clock that has been put back, a window that holds the job's own dates must still find it.
  const WallTime recorded = std::max({now_.wall, date_of(jobs.ad, attr::kQDate).value_or(now_.wall),
                                      date_of(jobs.ad, attr::kCompletionDate).value_or(now_.wall)});
  changes_.history.push_back({counters_.history_end, ++counters_.history_rows,
                              JobId{jobs.cluster->number, last_proc(jobs.procs)}, jobs.procs.first,
                              jobs.cluster->owner->user, recorded, earlier_attempt, std::move(record)});
}

void Queue::record_attempt(const Jobs& jobs) {
  add_history(jobs, true);
}

void Queue::retire(Jobs jobs, bool succeeded) {
  add_history(jobs, false);
  Cluster& cluster = *jobs.cluster;
  const int64_t last = last_proc(jobs.procs);
  const bool first_failure = !succeeded && cluster.failures.empty();
  if (!succeeded) {
    cluster.failures.emplace(last, jobs.procs);
    changes_.failures.push_back({cluster.number, jobs.procs});
  }
  cluster.queued -= jobs.procs.count;
  size_ -= jobs.procs.count;
  if (cluster.queued == 0) emptied_.insert(cluster.number);
  moved_.push_back(cluster.number);

  tell_watchers(cluster.number, jobs.procs.first, last);
  if (first_failure || cluster.queued == cluster.running)
    tell_watchers(cluster.number, DependencyWatches::kWholeCluster, DependencyWatches::kWholeCluster);
  release_names();
}

void Queue::add_past(const ClusterRecord& record, std::vector<std::pair<Jobs, bool>> rows) {
  Cluster& cluster = add_cluster(record);
  for (auto& row : rows) {
    auto& [jobs, earlier_attempt] = row;
    row.first.cluster = &cluster;
    add_history(jobs, earlier_attempt);
    changes_.history.back().recorded = date_of(jobs.ad, attr::kCompletionDate).value_or(now_.wall);
    if (!earlier_attempt && end_state_of(jobs.ad) != EndState::completed)
      changes_.failures.push_back({cluster.number, jobs.procs});
  }
  emptied_.insert(cluster.number);
}

Cluster& Queue::reopen_cluster(const ClusterRecord& record, const std::vector<FailedJobs>& failures) {
  Cluster& cluster = add_cluster(record);
  for (const FailedJobs& failed : failures) {
    if (failed.cluster == cluster.number) cluster.failures.emplace(last_proc(failed.procs), failed.procs);
  }
  return cluster;
}

void Queue::take_from_history(const Jobs& jobs, int64_t position) {
  Cluster& cluster = *jobs.cluster;
  cluster.failures.erase(last_proc(jobs.procs));
  cluster.queued += jobs.procs.count;
  size_ += jobs.procs.count;
  emptied_.erase(cluster.number);
  changes_.requeued.push_back({position, {cluster.number, last_proc(jobs.procs)}});
}

Cluster* Queue::find_cluster(int64_t number) {
  const auto found = clusters_.find(number);
  return found == clusters_.end() ? nullptr : &found->second;
}

Block* Queue::next(JobId job) {
  const auto found = blocks_.lower_bound(row_id(job));
  return found == blocks_.end() ? nullptr : &found->second;
}

Block* Queue::find(JobId job) {
  Block* block = next(job);
  return block != nullptr && block->cluster->number == job.cluster && contains(block->procs, job.proc) ? block
                                                                                                       : nullptr;
}

Block* Queue::find(ClaimId claim) {
  const auto found = claims_.find(claim);
  return found == claims_.end() ? nullptr : find(found->second);
}

AdPtr Queue::cluster_ad(const Cluster& cluster) {
  if (const auto found = parsed_ads_.find(cluster.number); found != parsed_ads_.end()) return found->second;
  if (parsed_ads_.size() >= kParsedAdsKept) parsed_ads_.erase(parsed_ads_.begin());
  return parsed_ads_[cluster.number] = std::make_shared<const Ad>(stored_ad(cluster.ad.text()));
}

void Queue::review_at(Block& block, WallTime time) {
  if (time >= block.review_at) return;
  reviews_.erase(block.cluster->owner->uid, block.review_at, block.key());
  block.review_at = time;
  reviews_.insert(block.cluster->owner->uid, time, block.key());
}

Block* Queue::take_due(uint32_t owner) {
  const std::optional<JobId> due = reviews_.take_due(owner, now_.wall);
  if (!due) return nullptr;
  Block& block = blocks_.at(row_id(*due));
  block.review_at = WallTime::max();
  return &block;
}

void Queue::on_clock_put_back() {
  for (auto& [row, block] : blocks_) {
    block.stale = block.stale || (block.group != nullptr && block.not_before > now_.wall);
    if (block.stale || block.review_at != WallTime::max()) review_at(block, now_.wall);
  }
}

TargetState Queue::target_state(const DependencyTerm& term) {
  if (!term.queue.empty()) {
    const auto remote = remote_clusters_.find(term.cluster);
    return remote == remote_clusters_.end() ? TargetState{} : target_in(remote->second, term.proc, now_.wall);
  }
  const Cluster* cluster = find_cluster(term.cluster);
  if (cluster == nullptr) return {now_.wall, true, false};
  const Block* block = term.proc ? find(JobId{term.cluster, *term.proc}) : next({term.cluster, 0});
  TargetState target{.left = term.proc ? block == nullptr : cluster->queued == 0,
                     .failed = term.proc ? cluster->has_failed(*term.proc) : !cluster->failures.empty()};
  const bool one_job = term.proc || (cluster->procs.size() == 1 && cluster->procs.front().count == 1);
  if (!target.left && one_job) {
    if (block != nullptr && block->attempt() != nullptr) target.started = block->attempt()->claim.started;
  } else if (target.left || cluster->queued == cluster->running) {
    target.started = now_.wall;
  }
  return target;
}

TargetState Queue::target_state(const DependencyTerm& term, const Cluster& dependent, std::string_view name) {
  if (term.kind != DependencyKind::singleton) return target_state(term);
  return {.left = !names_.has_earlier(dependent.owner->uid, name, dependent.number)};
}

void Queue::judge_dependencies(Dependencies& dependencies, const Cluster& dependent, std::string_view name) {
  for (DependencyTerm& term : dependencies.terms) {
    if (term.state == DependencyState::open) judge(term, target_state(term, dependent, name));
  }
}

// A term is settled in the same transaction as the event that decides it, so its target need not be remembered.
void Queue::rejudge(Block& block, size_t place) {
  Dependencies& dependencies = block.extras->dependencies.value();
  DependencyTerm& term = dependencies.terms.at(place);
  const std::string_view name = block.name ? std::get<std::string>(block.name->first) : std::string_view();
  if (term.state != DependencyState::open || !judge(term, target_state(term, *block.cluster, name))) return;
  if (dependencies.terms.size() > kMostTermsRewritten) {
    changes_.terms.push_back({block.key(), static_cast<int64_t>(place), term});
  } else {
    mark_changed(block.key());
  }
  const bool decides = --block.extras->open_terms == 0 || dependencies.any == (term.state == DependencyState::met);
  // Where one term is enough, a further one may end a delay sooner.
  const bool may_hasten = dependencies.any && block.not_before > now_.wall;
  if (!decides || (std::exchange(block.is_decided, true) && !may_hasten)) return;
  block.stale = true;
  review_at(block, now_.wall);
}

void Queue::tell_watchers(int64_t cluster, int64_t lowest, int64_t highest) {
  watches_.for_each(cluster, lowest, highest,
                    [this](JobId block, size_t place) { rejudge(blocks_.at(row_id(block)), place); });
}

void Queue::on_started(const Block& block) {
  const Cluster& cluster = *block.cluster;
  tell_watchers(cluster.number, block.procs.first, block.procs.first);
  if (cluster.queued == cluster.running)
    tell_watchers(cluster.number, DependencyWatches::kWholeCluster, DependencyWatches::kWholeCluster);
}

bool Queue::on_remote_cluster(int64_t number, ClusterState state) {
  const bool is_queued = !state.queued.empty();
  remote_clusters_.insert_or_assign(number, std::move(state));
  bool watched = false;
  watches_.for_each(number, DependencyWatches::kWholeCluster, kProcLimit, [&](JobId block, size_t place) {
    watched = true;
    rejudge(blocks_.at(row_id(block)), place);
  });
  if (!watched || !is_queued) remote_clusters_.erase(number);
  return watched && is_queued;
}

void Queue::release_names() {
  names_.release([this](int64_t cluster) {
    for (auto at = blocks_.lower_bound(row_id({cluster, 0}));
         at != blocks_.end() && at->second.cluster->number == cluster; ++at) {
      const Dependencies* dependencies = at->second.dependencies();
      for (size_t place = 0; dependencies != nullptr && place < dependencies->terms.size(); ++place) {
        if (dependencies->terms[place].kind == DependencyKind::singleton) rejudge(at->second, place);
      }
    }
  });
}

void Queue::mark_changed(JobId key) {
  if (!loading_) changed_.push_back(key);
}

void Queue::flush_changes() {
  std::vector<JobId> changed = std::exchange(changed_, {});
  std::sort(changed.begin(), changed.end());
  changed.erase(std::unique(changed.begin(), changed.end()), changed.end());
  for (const JobId key : changed) {
    BlockChange& change = changes_.blocks.emplace_back(BlockChange{key});
    if (const auto found = blocks_.find(row_id(key)); found != blocks_.end()) {
      const Block& block = found->second;
      change.record = encode_record(block.ad, key.cluster, block.procs, block.extras.get());
    }
  }
  for (const int64_t number : std::exchange(emptied_, {})) {
    counters_.history_end += clusters_.at(number).stored_bytes;
    changes_.closed.push_back({number, counters_.history_end});
    if (Throttle* throttle = clusters_.at(number).throttle.get()) {
      throttle->clusters.erase(number);
      if (throttle->clusters.empty()) throttles_.erase(throttles_.find(throttle->key));
    }
    parsed_ads_.erase(number);
    clusters_.erase(number);
  }
}

void Queue::flush_demand(LinkRoom& link, std::vector<FromSubmitter>& messages) {
  for (auto* tally : std::exchange(changed_tallies_, {})) {
    tally->second.dirty = false;
    if (std::exchange(tally->second.told, tally->second.count) != tally->second.count) {
      messages.push_back({QueuedCount{tally->first, tally->second.count}});
    }
    if (tally->second.count == 0) tallies_.erase(tallies_.find(tally->first));
  }
  groups_.flush(
      [this](int64_t number) {
        const Cluster* cluster = find_cluster(number);
        return cluster == nullptr ? 0 : cluster->running_under_cap();
      },
      link, messages);
}

void Queue::forget_all_told() {
  for (auto& tally : tallies_) {
    tally.second.told = 0;
    if (!std::exchange(tally.second.dirty, true)) changed_tallies_.push_back(&tally);
  }
  groups_.forget_all_told();
}

void Queue::check_invariants() const {
  std::map<const void*, int64_t> counted;
  std::map<int64_t, int64_t> running;
  int64_t jobs = 0;
  int64_t grouped = 0;
  size_t claims = 0;
  size_t reviews = 0;
  JobId previous{0, -1};
  for (const auto& [row, block] : blocks_) {
    const JobId key = block.key();
    ALLOT_INVARIANT(row == row_id(key) && block.procs.count > 0);
    ALLOT_INVARIANT((previous < JobId{key.cluster, block.procs.first}));
    previous = key;
    jobs += block.procs.count;
    for (const void* holder : std::initializer_list<const void*>{block.cluster, block.tally, block.name, block.group}) {
      counted[holder] += block.procs.count;
    }
    const Attempt* attempt = block.attempt();
    if (attempt != nullptr) {
      ALLOT_INVARIANT(block.procs.count == 1 && claims_.at(attempt->claim.id) == key);
      ALLOT_INVARIANT(block.status == JobStatus::running || attempt->stop);
      ++claims;
      ++running[key.cluster];
    }
    ALLOT_INVARIANT(block.status != JobStatus::running || attempt != nullptr);
    if (const Dependencies* dependencies = block.dependencies()) {
      ALLOT_INVARIANT(block.is_decided == (verdict_of(*dependencies).state != DependencyState::open));
      ALLOT_INVARIANT(block.extras->open_terms ==
                      std::ranges::count(dependencies->terms, DependencyState::open, &DependencyTerm::state));
    }
    const bool ready = block.status == JobStatus::idle && attempt == nullptr && block.wait == Wait::none;
    ALLOT_INVARIANT(ready == (block.group != nullptr));
    if (ready) ALLOT_INVARIANT(block.group->blocks.contains(block.procs));
    grouped += ready ? block.procs.count : 0;
    reviews += reviews_.contains(block.cluster->owner->uid, block.review_at, key) ? 1 : 0;
  }
  ALLOT_INVARIANT(jobs == size_ && grouped == groups_.waiting_jobs());
  ALLOT_INVARIANT(claims == claims_.size() && reviews == reviews_.size());
  for (const auto& [number, cluster] : clusters_) {
    ALLOT_INVARIANT(cluster.queued == counted[&cluster] && cluster.running == running[number]);
  }
  for (const auto& tally : tallies_) ALLOT_INVARIANT(tally.second.count == counted[&tally]);
  for (const auto& name : names_.counts()) ALLOT_INVARIANT(name.second > 0 && name.second == counted[&name]);
  ALLOT_INVARIANT(watches_.all_of([this](JobId block) { return blocks_.contains(row_id(block)); }));
}

}  // namespace allot::submit
