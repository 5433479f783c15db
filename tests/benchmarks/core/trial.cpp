#include "tests/benchmarks/core/trial.h"

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <utility>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "negotiator/scheduler/scheduler.h"
#include "schema/base/result.h"
#include "schema/base/text.h"
#include "tests/naive_matcher/naive_matcher.h"

namespace allot::benchmark {
namespace {

template <class Work>
double microseconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

class Trial {
 public:
  explicit Trial(const Scale& scale) : workload_(scale), scheduler_(workload_.rules(), ClaimId{1}, now_) {
    for (const Machine& machine : workload_.machines()) scheduler_.set_machine(machine, true);
    scheduler_.cycle(now_);
    for (int64_t i = 0; i < scale.groups; ++i) submit();
  }

  void fill(Figures& figures) {
    const double spent = cycle();
    figures.grants_to_fill = std::ssize(grants_);
    figures.each_grant_filling = spent / static_cast<double>(grants_.size());
    start_jobs();
  }

  // The first half of the ends only brings the pool to a steady state.
  void churn(int64_t ends, Figures& figures) {
    std::vector<double> samples;
    double since_grant = 0;
    double total = 0;
    for (int64_t i = -ends; i < ends; ++i) {
      const double spent = end_next_job() + cycle();
      if (i >= 0) {
        total += spent;
        since_grant += spent;
        if (!grants_.empty()) samples.push_back(std::exchange(since_grant, 0));
      }
      start_jobs();
    }
    std::sort(samples.begin(), samples.end());
    figures.median = samples.at(samples.size() / 2);
    figures.percentile_99 = samples.at(samples.size() * 99 / 100);
    figures.slowest = samples.back();
    figures.each_end = total / static_cast<double>(ends);
  }

  // One cycle, on the same machines, claims and queue.
  double time_naive_matcher() {
    naive::Matcher naive(workload_.rules(), workload_.machines());
    for (const auto& entry : groups_) naive.add(entry.second.demand);
    for (const auto& [id, group] : group_of_) {
      const Claim& claim = *scheduler_.find_claim(id);
      naive.start(group, static_cast<size_t>(parse_integer(claim.parts.front().machine.substr(1)).value_or(0)),
                  claim.started);
    }
    // Its order has no history, so the first cycle may find an earmark elsewhere and start what that lets through.
    naive.cycle(now_);
    return microseconds_for([&] { naive.cycle(now_); });
  }

 private:
  struct Submitted {
    Demand demand;  // its count is of the jobs that wait or run
    int64_t waiting = 0;
  };

  void submit() {
    Demand demand = workload_.next_group(now_);
    scheduler_.set_demand("submit", demand);
    const GroupId id = demand.group;
    groups_[id] = {std::move(demand), workload_.scale().jobs_in_group};
  }

  double cycle() {
    double spent = 0;
    for (negotiator::Decisions decisions{.unfinished = true}; decisions.unfinished;) {
      decisions = {};
      spent += microseconds_for([&] { decisions = scheduler_.cycle(now_); });
      for (const negotiator::Grant& grant : decisions.grants) grants_.emplace_back(grant.claim.id, grant.group.group);
    }
    return spent;
  }

  // A group that runs out is replaced, so that the queue keeps its length. That is not timed.
  void start_jobs() {
    while (!grants_.empty()) {
      for (const auto& [claim, group] : std::exchange(grants_, {})) {
        ends_.emplace(now_ + workload_.run_time(scheduler_.find_claim(claim)->facts), claim);
        group_of_[claim] = group;
        if (--groups_.at(group).waiting > 0) continue;
        scheduler_.remove_group({"submit", group});
        submit();
      }
      cycle();
    }
  }

  double end_next_job() {
    const ClaimId id = ends_.top().second;
    now_ = ends_.top().first;
    ends_.pop();
    const GroupId group = group_of_.extract(id).mapped();
    if (--groups_.at(group).demand.count == 0) groups_.erase(group);
    const Claim& claim = *scheduler_.find_claim(id);
    const UsageRecord record{0, id, claim.facts, claim.charged, claim.started, now_};
    return microseconds_for([&] {
      scheduler_.release(id, now_);
      scheduler_.add_usage(record);
    });
  }

  using End = std::pair<WallTime, ClaimId>;

  Workload workload_;
  WallTime now_{Seconds(1'800'000'000)};
  negotiator::Scheduler scheduler_;
  std::unordered_map<GroupId, Submitted> groups_;
  std::unordered_map<ClaimId, GroupId> group_of_;
  std::vector<std::pair<ClaimId, GroupId>> grants_;
  std::priority_queue<End, std::vector<End>, std::greater<>> ends_;
};

}  // namespace

Figures run_trial(const Scale& scale, int64_t ends, bool with_naive_matcher) {
  void* shared = mmap(nullptr, sizeof(Figures), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ALLOT_INVARIANT(shared != MAP_FAILED);
  Figures& figures = *new (shared) Figures;
  // In a process of its own, or a later trial would find its memory already paged in by an earlier one.
  const pid_t child = fork();
  if (child == 0) {
    Trial trial(scale);
    trial.fill(figures);
    trial.churn(ends, figures);
    if (with_naive_matcher) figures.naive_cycle = trial.time_naive_matcher();
    _exit(0);
  }
  int status = 0;
  ALLOT_INVARIANT(child > 0 && waitpid(child, &status, 0) == child && status == 0);
  const Figures measured = figures;
  munmap(shared, sizeof(Figures));
  return measured;
}

}  // namespace allot::benchmark
