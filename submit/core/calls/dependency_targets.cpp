#include "submit/core/calls/dependency_targets.h"

#include <algorithm>

#include "schema/wire/answer.h"
#include "submit/core/lifecycle/remote_watches.h"

namespace allot::submit {

bool was_dropped(const Context& context, int64_t number) {
  const Receipt* receipt = context.receipts.find(number);
  return context.ids.has_passed(number) && (receipt == nullptr || receipt->count > 0);
}

Result<const Dependencies*> DependencyTargets::read(const std::string& text) {
  auto found = parsed_.find(text);
  if (found == parsed_.end()) {
    ALLOT_ASSIGN(Dependencies dependencies, parse_dependencies(text));
    for (DependencyTerm& term : dependencies.terms) {
      if (term.kind == DependencyKind::singleton) continue;
      if (const JobId task = context_.task_numbers.resolve(JobId{term.cluster, term.proc.value_or(0)});
          task.cluster != term.cluster) {
        term.cluster = task.cluster;
        term.proc = task.proc;
      }
      ALLOT_ASSIGN(term.queue, context_.ids.other_queue_of(term.cluster));
      if (term.queue.empty()) targets_.insert(term.cluster);
      if (!term.queue.empty() || context_.ids.may_be_news(term.cluster)) unheard_.emplace(term.cluster, term.queue);
    }
    found = parsed_.emplace(text, std::move(dependencies)).first;
  }
  return found->second.terms.empty() ? nullptr : &found->second;
}

Result<bool> DependencyTargets::look_up(CallId call) {
  if (!unheard_.empty()) {
    const auto& [number, queue] = *unheard_.begin();
    if (!context_.connected) {
      return Error{
          fmt::format("not now: job {} is not in this queue, and no other can be asked while the negotiator is away",
                      number),
          true};
    }
    if (!std::exchange(asking_, number)) context_.send({watch_call(call, queue, number, 0)});
    return true;
  }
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
  for (const int64_t number : asked_) {
    if (!ended_.contains(number) && was_dropped(context_, number)) ended_[number].procs = {{0, kProcLimit, 1}};
  }
  for (const FailedJobs& failed : page.failures) {
    ended_[failed.cluster].failures.emplace(last_proc(failed.procs), failed.procs);
  }
  return {};
}

// The negotiator refuses a question to no queue, but any news of leases has come before that refusal.
Status DependencyTargets::find_queue_again(int64_t number) {
  ALLOT_ASSIGN(const std::string queue, context_.ids.other_queue_of(number));
  unheard_.erase(number);
  if (queue.empty()) return {};
  unheard_.emplace(number, queue);
  for (auto& entry : parsed_) {
    for (DependencyTerm& term : entry.second.terms) {
      if (term.cluster == number) term.queue = queue;
    }
  }
  return {};
}

Status DependencyTargets::learn(const Answer& answer) {
  const std::optional<int64_t> number = std::exchange(asking_, std::nullopt);
  if (!number) return {};
  if (unheard_.at(*number).empty()) return find_queue_again(*number);
  Result<ClusterState> state = read_answer<ClusterState>(answer);
  if (!state)
    return located(fmt::format("not now: the dependency on job {} cannot be checked", *number), state.error());
  unheard_.erase(*number);
  if (state->cluster == 0) return {};
  for (auto& entry : parsed_) {
    for (DependencyTerm& term : entry.second.terms) {
      if (term.cluster != *number || !state->proc) continue;
      term.cluster = state->cluster;
      term.proc = state->proc;
    }
  }
  const int64_t cluster = state->cluster;
  remote_.insert_or_assign(cluster, *std::move(state));
  return {};
}

const std::vector<ProcRange>* DependencyTargets::procs_of(const DependencyTerm& term) {
  if (!term.queue.empty()) return remote_.contains(term.cluster) ? &remote_.at(term.cluster).procs : nullptr;
  const Cluster* target = term.kind == DependencyKind::singleton ? nullptr : find(term.cluster);
  return target != nullptr ? &target->procs : nullptr;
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
    const std::vector<ProcRange>* procs = is_own ? &own_procs : procs_of(term);
    if (procs == nullptr || (term.proc && !has_proc(*procs, *term.proc))) {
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
    const std::vector<ProcRange>* procs = procs_of(term);
    if (procs == nullptr) continue;
    if (term.kind == DependencyKind::after_corresponding && !term.proc && has_proc(*procs, proc)) term.proc = proc;
    if (!term.queue.empty()) {
      judge(term, target_in(remote_.at(term.cluster), term.proc, context_.now.wall));
    } else if (context_.queue.find_cluster(term.cluster) == nullptr) {
      const Cluster* target = find(term.cluster);
      judge(term, {context_.now.wall, true, term.proc ? target->has_failed(*term.proc) : !target->failures.empty()});
    }
  }
  context_.queue.judge_dependencies(dependencies, cluster, name);
  return dependencies;
}

}  // namespace allot::submit
