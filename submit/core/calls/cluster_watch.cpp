#include "submit/core/calls/cluster_watch.h"

#include <algorithm>
#include <functional>

#include "submit/core/calls/dependency_targets.h"

namespace allot::submit {
namespace {

class ClusterWatch : public CallHandler {
 public:
  ClusterWatch(Context& context, CallId id, const Caller& caller, JobSelector jobs, uint64_t seen)
      : CallHandler(context, id, caller), jobs_(std::move(jobs)), seen_(seen) {}

  Progress step() override {
    Queue& queue = context_.queue;
    const Cluster* cluster = queue.find_cluster(jobs_.cluster);
    if (cluster == nullptr) {
      context_.effects.queries.push_back({.call = id_, .clusters = {jobs_.cluster}});
      return Progress::waiting;
    }
    ClusterState state{.cluster = cluster->number, .procs = cluster->procs};
    for (const auto& entry : cluster->failures) append_procs(state.failed, entry.second);
    for (const Block* block = queue.next({cluster->number, 0}); block != nullptr && block->cluster == cluster;
         block = queue.next({cluster->number, block->key().proc + 1})) {
      Turns::spend(kReadWork / 16);
      append_procs(state.queued, block->procs);
      if (const Attempt* attempt = block->attempt())
        state.running.push_back({block->procs.first, attempt->claim.started});
    }
    return report(std::move(state));
  }

  Progress on_history(const HistoryPage& page) override {
    if (!page.error.empty()) return refuse(Error{page.error, true});
    // It has been requeued meanwhile.
    if (context_.queue.find_cluster(jobs_.cluster) != nullptr) return step();
    if (page.clusters.empty() && !was_dropped(context_, jobs_.cluster)) return report({});
    ClusterState state{
        .cluster = jobs_.cluster,
        .procs = page.clusters.empty() ? std::vector<ProcRange>{{0, kProcLimit, 1}} : page.clusters.front().procs};
    for (const FailedJobs& failed : page.failures) state.failed.push_back(failed.procs);
    std::ranges::sort(state.failed, {}, &ProcRange::first);
    return report(std::move(state));
  }

 private:
  Progress report(ClusterState state) {
    if (!jobs_.procs.empty()) state.proc = jobs_.procs.front().first;
    state.digest = std::hash<std::string>()(wire::encode(state)) | 1U;
    return state.digest == seen_ ? Progress::waiting : answer(make_answer(state));
  }

  JobSelector jobs_;
  uint64_t seen_;
};

}  // namespace

CallHandlerPtr make_cluster_watch(Context& context, CallId id, const Caller& caller, JobSelector jobs, uint64_t seen) {
  return std::make_unique<ClusterWatch>(context, id, caller, std::move(jobs), seen);
}

}  // namespace allot::submit
