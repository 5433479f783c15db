// The part of the Queue that keeps dependencies in step with their targets. A term is settled in the same transaction
// as the event that decides it, so the target need not be remembered.
#include "submit/core/queue.h"

namespace allot::submit {

void Queue::watch(const Block& block, bool watching) {
  if (block.dependencies() == nullptr) return;
  for (const DependencyTerm& term : block.dependencies()->terms) {
    if (term.kind == DependencyKind::singleton) continue;
    const Watch entry{term.cluster, term.proc.value_or(-1), block.key()};
    if (!watching) {
      watches_.erase(entry);
    } else if (term.state == DependencyState::open) {
      watches_.insert(entry);
    }
  }
}

Fate Queue::fate_of(const DependencyTerm& term) {
  const Cluster* cluster = find_cluster(term.cluster);
  if (cluster == nullptr) return {now_.wall, true, false};
  const Block* block = term.proc ? find(JobId{term.cluster, *term.proc}) : next({term.cluster, 0});
  Fate fate{.left = term.proc ? block == nullptr : cluster->queued == 0,
            .failed = term.proc ? cluster->has_failed(*term.proc) : !cluster->failures.empty()};
  const bool one_job = term.proc || (cluster->procs.size() == 1 && cluster->procs.front().count == 1);
  if (!fate.left && one_job) {
    if (block != nullptr && block->attempt() != nullptr) fate.started = block->attempt()->claim.started;
  } else if (fate.left || cluster->queued == cluster->running) {
    fate.started = now_.wall;
  }
  return fate;
}

bool Queue::has_elder_namesake(const Cluster& cluster, std::string_view name) const {
  auto at = namesakes_.lower_bound({cluster.owner->uid, std::string(name), 0});
  for (; at != namesakes_.end(); ++at) {
    const auto& [uid, elder_name, number] = at->first;
    if (uid != cluster.owner->uid || elder_name != name || number >= cluster.number) return false;
    if (at->second > 0) return true;
  }
  return false;
}

void Queue::judge_dependencies(Dependencies& dependencies, const Cluster& dependent, std::string_view name) {
  for (DependencyTerm& term : dependencies.terms) {
    if (term.state != DependencyState::open) continue;
    const bool singleton = term.kind == DependencyKind::singleton;
    judge(term, singleton ? Fate{.left = !has_elder_namesake(dependent, name)} : fate_of(term));
  }
}

void Queue::rejudge(Block& block) {
  if (block.dependencies() == nullptr) return;
  Dependencies dependencies = *block.dependencies();
  judge_dependencies(dependencies, *block.cluster, block.name ? std::get<std::string>(block.name->first) : "");
  if (dependencies == *block.dependencies()) return;
  const bool decided = verdict_of(dependencies).state != DependencyState::open;
  block.extras->dependencies = std::move(dependencies);
  mark_changed(block.key());
  if (!decided) return;
  block.stale = true;
  review_at(block, now_.wall);
}

void Queue::tell_watchers(int64_t cluster, int64_t lowest, int64_t highest) {
  const Watch end{cluster, highest + 1, JobId{}};
  for (auto at = watches_.lower_bound({cluster, lowest, JobId{}}); at != watches_.end() && *at < end; ++at) {
    rejudge(blocks_.at(row_id(std::get<JobId>(*at))));
  }
}

void Queue::on_started(const Block& block) {
  const Cluster& cluster = *block.cluster;
  tell_watchers(cluster.number, block.procs.first, block.procs.first);
  if (cluster.queued == cluster.running) tell_watchers(cluster.number, -1, -1);
}

void Queue::release_names() {
  for (const auto& name : std::exchange(vacated_names_, {})) {
    auto at = namesakes_.find(name);
    if (at == namesakes_.end() || at->second > 0) continue;
    at = namesakes_.erase(at);
    if (at == namesakes_.end()) continue;
    const auto& [uid, next_name, cluster] = at->first;
    if (uid != std::get<0>(name) || next_name != std::get<1>(name)) continue;
    for (auto heir = blocks_.lower_bound(row_id({cluster, 0}));
         heir != blocks_.end() && heir->second.cluster->number == cluster; ++heir) {
      rejudge(heir->second);
    }
  }
}

}  // namespace allot::submit
