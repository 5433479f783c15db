#include "negotiator/forecast/estimates.h"

#include <algorithm>

namespace allot::negotiator::forecast {
namespace {

// Jobs that end early can put another back, by letting a third begin. The latest start is still the one to go by.
std::optional<WallTime> no_later(std::optional<WallTime> likely, std::optional<WallTime> latest) {
  return likely && latest ? std::min(likely, latest) : likely ? likely : latest;
}

// Walks a batch's starts job by job.
class StartWalk {
 public:
  explicit StartWalk(const std::vector<Start>& starts) : starts_(starts) {}

  const Start* start() const { return next_ < starts_.size() ? &starts_[next_] : nullptr; }
  std::optional<WallTime> time() const { return start() ? std::optional(start()->at) : std::nullopt; }
  // How many jobs from here on have the same start.
  int64_t alike() const { return start() ? start()->jobs - passed_ : std::numeric_limits<int64_t>::max(); }
  void pass(int64_t jobs) {
    if (start() == nullptr || (passed_ += jobs) < start()->jobs) return;
    ++next_;
    passed_ = 0;
  }

 private:
  const std::vector<Start>& starts_;
  size_t next_ = 0;
  int64_t passed_ = 0;
};

std::optional<int64_t> place_in_line(const Batch& batch, std::optional<int64_t> ahead, int64_t ordinal) {
  return ahead ? std::optional(1 + *ahead + std::max<int64_t>(ordinal - batch.offered, 0)) : std::nullopt;
}

void add_rows(const Projection& latest, const Projection& likely, size_t place, std::optional<int64_t> ahead,
              std::vector<JobsForecast>& rows) {
  const Batch& batch = latest.batch(place);
  const JobFacts& facts = batch.demand.request.facts;
  StartWalk by_limits(latest.starts(place));
  StartWalk by_history(likely.starts(place));
  int64_t ordinal = 0;
  for (ProcRange left : batch.procs) {
    while (left.count > 0) {
      const int64_t jobs = std::min({left.count, by_limits.alike(), by_history.alike()});
      JobsForecast row{.submitter = batch.submitter,
                       .cluster = batch.demand.cluster,
                       .procs = {left.first, jobs, left.step},
                       .user = facts.user,
                       .place_in_line = place_in_line(batch, ahead, ordinal),
                       .latest = by_limits.time(),
                       .likely = no_later(by_history.time(), by_limits.time()),
                       .time_limit = facts.time_limit};
      if (!row.latest) row.no_estimate = latest.why_unstarted(place);
      if (const Start* start = row.latest ? by_limits.start() : by_history.start()) {
        row.time_limit = start->time_limit;
        row.machines = start->machines;
        row.charged = start->charged;
      }
      rows.push_back(std::move(row));
      by_limits.pass(jobs);
      by_history.pass(jobs);
      ordinal += jobs;
      left = {left.first + jobs * left.step, left.count - jobs, left.step};
    }
  }
}

}  // namespace

Forecast make_forecast(const Backlog& backlog, const WorkClock& clock) {
  Projection latest(backlog, {});
  const std::vector<std::optional<int64_t>> ahead = latest.jobs_ahead();
  latest.run(clock);
  const RunTimes run_times(backlog.told);
  std::optional<Projection> likely;
  if (!run_times.empty()) likely.emplace(backlog, Premise{.run_times = &run_times}).run(clock);

  Forecast forecast{.as_of = backlog.told.now, .notes = backlog.notes};
  for (size_t place = 0; place < latest.size(); ++place)
    add_rows(latest, likely ? *likely : latest, place, ahead[place], forecast.jobs);
  std::ranges::stable_sort(forecast.jobs, {}, [](const JobsForecast& row) {
    return std::pair(row.latest.value_or(WallTime::max()), row.place_in_line.value_or(INT64_MAX));
  });
  return forecast;
}

Forecast select_rows(const Forecast& whole, const GetForecast& query) {
  const std::set<int64_t> clusters(query.clusters.begin(), query.clusters.end());
  Forecast chosen{.as_of = whole.as_of, .notes = whole.notes};
  for (const JobsForecast& row : whole.jobs) {
    if (!clusters.empty() && !clusters.contains(row.cluster)) continue;
    if (std::ssize(chosen.jobs) < query.limit.value_or(INT64_MAX)) {
      chosen.jobs.push_back(row);
    } else {
      ++chosen.rows_left_out;
    }
  }
  return chosen;
}

std::optional<BatchJob> find_job(const Backlog& backlog, const std::string& submitter, const ExplainDemand& query) {
  for (size_t place = 0; place < backlog.batches.size(); ++place) {
    const Batch& batch = backlog.batches[place];
    if (batch.demand.cluster != query.demand.cluster || batch.submitter != submitter) continue;
    if (query.job) {
      if (const auto ordinal = batch.ordinal_of(query.job->proc)) return BatchJob{place, *ordinal};
    } else if (batch.demand.group == query.demand.group && query.ahead_in_group >= 0 &&
               query.ahead_in_group < batch.demand.count + batch.offered) {
      return BatchJob{place, query.ahead_in_group};
    }
  }
  return std::nullopt;
}

void add_estimates(const Backlog& backlog, BatchJob job, const WorkClock& clock, Explanation& explanation) {
  const Batch& batch = backlog.batches[job.place];
  {
    Projection latest(backlog, {});
    explanation.place_in_line = place_in_line(batch, latest.jobs_ahead()[job.place], job.ordinal);
    if (explanation.never || !batch.stuck.empty()) {
      explanation.no_estimate = batch.stuck.empty() ? "it can never run as it is" : batch.stuck;
      return;
    }
    latest.run(clock, job);
    explanation.likely_start = explanation.estimated_start = latest.start_of(job);
    if (!explanation.estimated_start) explanation.no_estimate = latest.why_unstarted(job.place);
  }
  const RunTimes run_times(backlog.told);
  if (run_times.empty()) return;
  Projection likely(backlog, {.run_times = &run_times});
  likely.run(clock, job, explanation.estimated_start.value_or(WallTime::max()));
  explanation.likely_start = no_later(likely.start_of(job), explanation.estimated_start);
}

}  // namespace allot::negotiator::forecast
