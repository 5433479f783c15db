#include "submit/core/calls/waiting_list.h"

#include <map>

#include "schema/proto/forecast.h"
#include "submit/core/job/workflow_jobs.h"

namespace allot::submit {
namespace {

constexpr size_t kWaitingBytesInAnAnswer = size_t{256} << 10;
constexpr size_t kBytesOfAPlainBlock = 32;

class WaitingListCall : public CallHandler {
 public:
  using CallHandler::CallHandler;

  Progress step() override {
    context_.flush_demand();
    while (const Block* block = context_.queue.next(next_)) {
      next_ = {block->cluster->number, last_proc(block->procs) + 1};
      if (next_.proc == kProcLimit) next_ = {next_.cluster + 1, 0};
      add(*block);
      Turns::spend(kReadWork / 16);
      if (bytes_ >= kWaitingBytesInAnAnswer) return send(true);
      if (context_.turns.is_over()) return Progress::again;
    }
    return send(false);
  }

  Progress on_disconnected() override { return Progress::done; }

 private:
  Progress send(bool more) {
    Answer part = make_answer(std::exchange(list_, {}));
    part.more = more;
    bytes_ = 0;
    return answer(std::move(part));
  }

  void add(const Block& block) {
    const Cluster& cluster = *block.cluster;
    if (cluster.throttle != nullptr && *cluster.throttle->clusters.begin() == cluster.number &&
        std::exchange(last_throttled_, cluster.number) != cluster.number)
      list_.shared_caps.push_back({{cluster.throttle->clusters.begin(), cluster.throttle->clusters.end()}});
    if (block.status != JobStatus::idle && block.status != JobStatus::held) return;
    // Its last attempt is still a claim, which stands for it.
    if (block.attempt() != nullptr) return;
    WaitingBlock row{.cluster = cluster.number, .procs = block.procs};
    if (const Group* group = block.group) {
      row.group = group->id;
      row.told = group->told;
      row.max_running = group->max_running;
      if (group->told == 0 && unheard_.insert(group->id).second) row.demand = group->demand();
    } else if (!describe_later(block, row)) {
      return;
    }
    bytes_ += row.demand ? wire::encode(row).size() : kBytesOfAPlainBlock;
    list_.blocks.push_back(std::move(row));
  }

  bool describe_later(const Block& block, WaitingBlock& row) {
    Turns::spend(kReadWork);
    const classad::Meter meter(classad::kJobAllowance);
    const Jobs jobs = context_.queue.view(block);
    Result<Request> request = request_of(jobs.ad, context_.pool.match_names());
    if (!request) return false;
    row.demand = demand_of(jobs.ad, *std::move(request));
    row.demand->first_proc = block.procs.first;
    row.max_running = number_of(jobs.ad, attr::kMaxRunning);
    row.not_before = block.not_before;
    if (block.status == JobStatus::held) {
      row.stuck = "it is held";
    } else if (block.wait == Wait::failed_dependency) {
      row.stuck = "its dependency can never be met";
    } else if (block.wait == Wait::dependency) {
      add_awaited(block, row);
      if (jobs.ad.contains("DAGFile") && follows_unexpanded_step(row))
        row.stuck = "it follows a step of its workflow that has not yet submitted its jobs";
    }
    return true;
  }

  bool follows_unexpanded_step(const WaitingBlock& row) {
    return std::ranges::any_of(row.awaited, [&](const AwaitedJobs& awaited) {
      const auto [known, is_new] = unexpanded_.try_emplace(awaited.cluster);
      if (!is_new) return known->second;
      Turns::spend(kReadWork);
      const Block* first = context_.queue.next({awaited.cluster, 0});
      known->second = first != nullptr && first->cluster->number == awaited.cluster &&
                      is_unexpanded_step(context_.queue.view(*first).ad);
      return known->second;
    });
  }

  // Every job is taken to succeed.
  void add_awaited(const Block& block, WaitingBlock& row) const {
    const Dependencies& dependencies = *block.dependencies();
    row.awaits_any = dependencies.any;
    bool awaits_failure = false;
    for (const DependencyTerm& term : dependencies.terms) {
      if (term.state == DependencyState::met) row.not_before = std::max(row.not_before, term.met_from);
      if (term.state != DependencyState::open) continue;
      if (term.kind == DependencyKind::after_not_ok) {
        awaits_failure = true;
      } else if (term.kind == DependencyKind::singleton) {
        add_namesakes(block, row);
      } else {
        row.awaited.push_back({term.cluster, term.proc, term.kind == DependencyKind::after, term.delay});
      }
    }
    if (awaits_failure && (!dependencies.any || row.awaited.empty())) row.stuck = "it runs only if another job fails";
  }

  // The earlier clusters of its name, as far back as one that itself waits for all before it.
  void add_namesakes(const Block& block, WaitingBlock& row) const {
    if (block.name == nullptr) return;
    const JobNames::Counts& names = context_.queue.names().counts();
    const auto& [owner, name, own] = block.name->first;
    for (auto at = names.find(block.name->first); at != names.begin();) {
      const auto& [other_owner, other_name, cluster] = (--at)->first;
      if (other_owner != owner || other_name != name) return;
      if (at->second == 0) continue;
      Turns::spend(1);
      row.awaited.push_back({cluster});
      const Block* first = context_.queue.next({cluster, 0});
      const Dependencies* theirs = first == nullptr ? nullptr : first->dependencies();
      if (theirs != nullptr && !theirs->any && has_singleton(*theirs)) return;
    }
  }

  JobId next_;
  WaitingList list_;
  size_t bytes_ = 0;
  int64_t last_throttled_ = 0;
  std::set<GroupId> unheard_;           // the groups whose demand has been given
  std::map<int64_t, bool> unexpanded_;  // of each cluster that a workflow's job awaits
};

}  // namespace

CallHandlerPtr make_waiting_list(Context& context, CallId id, const Caller& caller) {
  return std::make_unique<WaitingListCall>(context, id, caller);
}

}  // namespace allot::submit
