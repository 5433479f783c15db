// Replays a log in the Standard Workload Format under backfill, forecasts jobs' starts as they are submitted, and
// prints how far off the latest and the likely starts were.
#include <algorithm>
#include <map>

#include "config/accounts/edit.h"
#include "config/settings.h"
#include "negotiator/forecast/estimates.h"
#include "schema/base/text.h"
#include "tools/simulate/workload.h"

namespace allot::benchmark {
namespace {

using namespace negotiator;

struct Estimated {
  WallTime latest;
  WallTime likely;
};

std::shared_ptr<const config::Rulebook> backfill_rules() {
  const auto loaded = config::parse_settings("SchedulerType=sched/backfill\nPriorityType=priority/basic");
  return std::make_shared<config::Rulebook>(
      Policy{.settings = loaded.value().settings, .accounts = config::initial_accounts()});
}

class EstimateTrial {
 public:
  EstimateTrial(const std::vector<tools::PastJob>& jobs, int64_t cpus)
      : jobs_(jobs), scheduler_(backfill_rules(), ClaimId{1}, jobs.front().submitted) {
    const Slot slot{.id = 1, .partitionable = true, .capacity = {{"cpu", Amount::whole(cpus)}}};
    scheduler_.set_machine({.name = "all", .slots = {slot}}, true);
  }

  // Of the jobs that have to wait, one in `every` is forecast.
  void run(int64_t every) {
    int64_t waiting = 0;
    for (size_t job = 0; job < jobs_.size(); ++job) {
      const WallTime now = jobs_[job].submitted;
      end_until(now);
      Demand demand{GroupId{job + 1}, 1, static_cast<int64_t>(job), 0, now, now, 0, 0, jobs_[job].request};
      demand.request.machines = 1;
      scheduler_.set_demand("log", demand);
      cycle(now);
      if (scheduler_.waiting_in({"log", demand.group}).count > 0 && waiting++ % every == 0) estimate(demand);
    }
    end_until(WallTime::max());
  }

  void print() {
    if (waits_.empty()) return fmt::print("No job had to wait.\n");
    const double latest = median_minutes(latest_errors_);
    const double likely = median_minutes(likely_errors_);
    fmt::print("{} of {} jobs were forecast; their median wait was {:.1f} minutes\n", waits_.size(), jobs_.size(),
               median_minutes(waits_));
    fmt::print("median error of the latest start: {:.1f} minutes; {} started after it\n", latest, late_);
    fmt::print("median error of the likely start: {:.1f} minutes, or {:.2f} of that\n", likely, likely / latest);
  }

 private:
  static double median_minutes(std::vector<Millis>& lengths) {
    std::ranges::sort(lengths);
    return std::chrono::duration<double, std::ratio<60>>(lengths[lengths.size() / 2]).count();
  }

  void estimate(const Demand& demand) {
    const forecast::Backlog backlog = forecast::backlog_of(scheduler_, demand.submitted);
    Explanation why;
    if (const auto job = forecast::find_job(backlog, "log", {demand})) forecast::add_estimates(backlog, *job, {}, why);
    if (why.estimated_start && why.likely_start) estimates_[demand.cluster] = {*why.estimated_start, *why.likely_start};
  }

  void cycle(WallTime now) {
    for (bool more = true; more;) {
      const Decisions decisions = scheduler_.cycle(now);
      for (const Grant& grant : decisions.grants) start(grant, now);
      more = decisions.unfinished || scheduler_.next_deadline().value_or(WallTime::max()) <= now;
    }
  }

  void start(const Grant& grant, WallTime now) {
    const tools::PastJob& job = jobs_[static_cast<size_t>(grant.claim.job.cluster)];
    ends_.emplace(now + std::min<Millis>(job.run_time, grant.claim.facts.time_limit.value_or(Seconds{})),
                  grant.claim.id);
    scheduler_.remove_group(grant.group);
    const auto estimated = estimates_.extract(grant.claim.job.cluster);
    if (!estimated) return;
    waits_.push_back(now - job.submitted);
    latest_errors_.push_back(std::chrono::abs(estimated.mapped().latest - now));
    likely_errors_.push_back(std::chrono::abs(estimated.mapped().likely - now));
    late_ += now > estimated.mapped().latest ? 1 : 0;
  }

  void end_until(WallTime last) {
    while (!ends_.empty() && ends_.begin()->first <= last) {
      const auto [now, id] = *ends_.begin();
      ends_.erase(ends_.begin());
      const Claim claim = *scheduler_.find_claim(id);
      scheduler_.release(id, now);
      scheduler_.add_usage({0, id, claim.facts, claim.charged, claim.started, now});
      if (ends_.empty() || ends_.begin()->first > now) cycle(now);
    }
  }

  const std::vector<tools::PastJob>& jobs_;
  Scheduler scheduler_;
  std::multimap<WallTime, ClaimId> ends_;
  std::map<int64_t, Estimated> estimates_;
  std::vector<Millis> waits_;
  std::vector<Millis> latest_errors_;
  std::vector<Millis> likely_errors_;
  int64_t late_ = 0;
};

}  // namespace
}  // namespace allot::benchmark

int main(int argc, char** argv) {
  using namespace allot;
  const int64_t cpus = argc >= 3 ? parse_integer(argv[2]).value_or(0) : 0;
  const int64_t every = argc == 4 ? parse_integer(argv[3]).value_or(0) : 1;
  if (argc > 4 || cpus < 1 || cpus > 100'000'000 || every < 1) {
    fmt::print(stderr, "usage: bench-estimates LOG.swf[.gz] CPUS [EVERY]\n");
    return 2;
  }
  Result<tools::Workload> log = tools::read_swf(argv[1]);
  if (!log || log->jobs.empty()) {
    fmt::print(stderr, "{}\n", log ? "the log has no jobs" : log.error().message);
    return 1;
  }
  std::ranges::stable_sort(log->jobs, {}, &tools::PastJob::submitted);
  benchmark::EstimateTrial trial(log->jobs, cpus);
  trial.run(every);
  trial.print();
}
