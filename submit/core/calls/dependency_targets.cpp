#include "submit/core/calls/dependency_targets.h"

#include <algorithm>

namespace allot::submit {

Result<const Dependencies*> DependencyTargets::read(const std::string& text) {
  auto found = parsed_.find(text);
  if (found == parsed_.end()) {
    ALLOT_ASSIGN(Dependencies dependencies, parse_dependencies(text));
    for (const DependencyTerm& term : dependencies.terms) {
      if (term.kind != DependencyKind::singleton) targets_.insert(term.cluster);
    }
    found = parsed_.emplace(text, std::move(dependencies)).first;
  }
  return found->second.terms.empty() ? nullptr : &found->second;
}

bool DependencyTargets::look_up(CallId call) {
  HistoryQuery query{.call = call};
  for (const int64_t number : targets_) {
    if (context_.queue.find_cluster(number) == nullptr && asked_.insert(number).second)
      query.clusters.push_back(number);
  }
  if (query.clusters.empty()) return false;
  context_.effects.queries.push_back(std::move(query));
  return true;
}

Status DependencyTargets::learn(const HistoryPage& page) {
  if (!page.error.empty()) return Error{page.error, true};
  for (const ClusterRecord& record : page.clusters) ended_[record.number].procs = record.procs;
  for (const FailedJobs& failed : page.failures) {
    ended_[failed.cluster].failures.emplace(last_proc(failed.procs), failed.procs);
  }
  return {};
}

const Cluster* DependencyTargets::find(int64_t number) {
  if (const Cluster* queued = context_.queue.find_cluster(number)) return queued;
  const auto found = ended_.find(number);
  return found == ended_.end() ? nullptr : &found->second;
}

bool DependencyTargets::waits_for(const DependencyTerm& term, JobId dependent) {
  std::set<JobId> seen;
  for (std::vector<DependencyTerm> pending{term}; !pending.empty();) {
    const DependencyTerm target = pending.back();
    pending.pop_back();
    if (target.cluster == dependent.cluster && target.proc.value_or(dependent.proc) >= dependent.proc) return true;
    for (Block* block = context_.queue.next({target.cluster, target.proc.value_or(0)});
         block != nullptr && block->cluster->number == target.cluster &&
         block->procs.first <= target.proc.value_or(kProcLimit);
         block = context_.queue.next({target.cluster, block->key().proc + 1})) {
      if (block->dependencies() == nullptr || !seen.insert(block->key()).second) continue;
      for (const DependencyTerm& further : block->dependencies()->terms) {
        if (further.state == DependencyState::open) pending.push_back(further);
      }
    }
  }
  return false;
}

Status DependencyTargets::check(const Dependencies& dependencies, JobId dependent,
                                const std::vector<ProcRange>& own_procs) {
  // No job can be waiting for a cluster that is not in the queue yet.
  const bool is_edit = context_.queue.find_cluster(dependent.cluster) != nullptr;
  for (const DependencyTerm& term : dependencies.terms) {
    if (term.kind == DependencyKind::singleton) continue;
    const bool is_own = term.cluster == dependent.cluster;
    const Cluster* target = find(term.cluster);
    if ((!is_own && target == nullptr) || (term.proc && !has_proc(is_own ? own_procs : target->procs, *term.proc))) {
      return fail("dependency {}: there is no such job in the queue or the history", to_string(term));
    }
    if ((is_own || is_edit) && waits_for(term, dependent)) {
      return fail("dependency {}: the job would wait for itself", to_string(term));
    }
  }
  return {};
}

bool DependencyTargets::is_by_task(const Dependencies& dependencies) {
  return std::any_of(dependencies.terms.begin(), dependencies.terms.end(), [](const DependencyTerm& term) {
    return term.kind == DependencyKind::after_corresponding && !term.proc;
  });
}

Dependencies DependencyTargets::bind(Dependencies dependencies, const Cluster& cluster, int64_t proc,
                                     std::string_view name) {
  for (DependencyTerm& term : dependencies.terms) {
    const Cluster* target = term.kind == DependencyKind::singleton ? nullptr : find(term.cluster);
    if (target == nullptr) continue;
    if (term.kind == DependencyKind::after_corresponding && !term.proc && has_proc(target->procs, proc))
      term.proc = proc;
    if (context_.queue.find_cluster(term.cluster) == nullptr) {
      judge(term, {context_.now.wall, true, term.proc ? target->has_failed(*term.proc) : !target->failures.empty()});
    }
  }
  context_.queue.judge_dependencies(dependencies, cluster, name);
  return dependencies;
}

}  // namespace allot::submit
