#include "tools/simulate/study.h"

#include <algorithm>
#include <cmath>

#include "config/settings.h"
#include "schema/resources/amount.h"

namespace allot::tools {
namespace {

// Each costs a whole replay.
constexpr size_t kTokensTried = 5;

double as_real(Millis length) {
  return std::chrono::duration<double>(length).count();
}

double percentile_of(const std::vector<double>& sorted, size_t percent) {
  return sorted[(sorted.size() * percent + 99) / 100 - 1];
}

// The lower of its limit and what its server issues.
std::optional<Amount> seats_of(const SimulatedPool& pool, const std::string& token) {
  const TokenLimit* limit = config::token_limit(pool.policy.settings, token);
  const auto issued = pool.issued.find(std::string(kTokenPrefix) + token);
  const Amount seats = std::min(limit != nullptr ? limit->maximum : kLargestAmount,
                                issued != pool.issued.end() ? issued->second : kLargestAmount);
  return seats < kLargestAmount ? std::optional(seats) : std::nullopt;
}

SimulatedPool with_seats(SimulatedPool pool, const std::string& token, Amount seats) {
  pool.policy.settings.tokens.limits[token].maximum = seats;
  if (const auto issued = pool.issued.find(std::string(kTokenPrefix) + token); issued != pool.issued.end())
    issued->second = std::max(issued->second, seats);
  return pool;
}

Replay replay_as(const std::string& what, const Workload& workload, const SimulatedPool& pool,
                 const StudyProgress& progress) {
  return replay(workload, pool, [&](size_t submitted) {
    if (progress) progress(what, static_cast<double>(submitted) / static_cast<double>(workload.jobs.size()));
  });
}

std::vector<UserWait> waits_by_user(const Workload& workload, const Replay& proposed,
                                    const std::optional<Replay>& present) {
  std::map<std::string, UserWait> sums;
  for (size_t at = 0; at < workload.jobs.size(); ++at) {
    if (!workload.jobs[at].counted()) continue;
    UserWait& sum = sums[workload.jobs[at].request.facts.user];
    sum.never_run += proposed.fates[at] ? 0 : 1;
    sum.present_never_run += present && !present->fates[at] ? 1 : 0;
    if (!proposed.fates[at] || (present && !present->fates[at])) continue;
    ++sum.jobs;
    sum.mean_wait_s += as_real(proposed.fates[at]->wait);
    if (present) sum.present_mean_wait_s = sum.present_mean_wait_s.value_or(0) + as_real(present->fates[at]->wait);
  }
  std::vector<UserWait> users;
  for (auto& [user, sum] : sums) {
    sum.user = user;
    const auto jobs = static_cast<double>(std::max<int64_t>(sum.jobs, 1));
    sum.mean_wait_s /= jobs;
    if (present) sum.present_mean_wait_s = sum.present_mean_wait_s.value_or(0) / jobs;
    users.push_back(sum);
  }
  std::ranges::stable_sort(users, {}, [](const UserWait& user) {
    const int64_t lost = user.never_run - user.present_never_run;
    return std::tuple(lost <= 0, lost > 0 ? -lost : lost, user.change_s());
  });
  return users;
}

}  // namespace

Figures figures_of(const Replay& replay) {
  constexpr double kShortestRun = 10;
  Figures figures;
  for (const auto& [why, count] : replay.dropped) figures.dropped += count;
  std::vector<double> waits;
  for (const std::optional<JobFate>& fate : replay.fates) {
    if (!fate) continue;
    waits.push_back(as_real(fate->wait));
    figures.mean_wait_s += waits.back();
    figures.mean_bounded_slowdown +=
        std::max(1.0, as_real(fate->wait + fate->run) / std::max(as_real(fate->run), kShortestRun));
  }
  if (waits.empty()) return figures;
  std::sort(waits.begin(), waits.end());
  figures.jobs = static_cast<int64_t>(waits.size());
  figures.mean_wait_s /= static_cast<double>(waits.size());
  figures.mean_bounded_slowdown /= static_cast<double>(waits.size());
  figures.median_wait_s = waits[(waits.size() - 1) / 2];
  figures.p95_wait_s = percentile_of(waits, 95);
  figures.longest_wait_s = waits.back();

  double used = 0;
  std::optional<WallTime> first;
  WallTime last{};
  for (size_t at = 0; at + 1 < replay.load.size(); ++at) {
    const LoadSample& sample = replay.load[at];
    if (!first && (sample.busy_cpus > 0 || sample.waiting_jobs > 0)) first = sample.time;
    if (sample.busy_cpus > 0) last = replay.load[at + 1].time;
    used += sample.busy_cpus * static_cast<double>((replay.load[at + 1].time - sample.time).count());
  }
  if (used > 0) figures.utilization = used / (replay.cpus * static_cast<double>((last - *first).count()));
  return figures;
}

Study run_study(const Workload& workload, const SimulatedPool& proposed, const std::optional<SimulatedPool>& present,
                const StudyProgress& progress) {
  Study study;
  if (present) study.present = replay_as("the present policy", workload, *present, progress);
  study.proposed = replay_as(present ? "the proposed policy" : "replaying", workload, proposed, progress);
  study.users = waits_by_user(workload, study.proposed, study.present);

  std::vector<std::pair<std::string, Millis>> tokens(study.proposed.wait_by_token.begin(),
                                                     study.proposed.wait_by_token.end());
  std::stable_sort(tokens.begin(), tokens.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  tokens.resize(std::min(tokens.size(), kTokensTried));
  for (const auto& [token, waited] : tokens) {
    const std::optional<Amount> seats = seats_of(proposed, token);
    if (!seats) continue;
    const Amount maximum = *seats + Amount::whole(1);
    const Replay with_it = replay_as("one more " + token, workload, with_seats(proposed, token, maximum), progress);
    OneMore gain{token, maximum, figures_of(with_it).mean_wait_s};
    for (size_t at = 0; at < workload.jobs.size(); ++at) {
      if (with_it.fates[at] && study.proposed.fates[at])
        gain.saved_wait_s += as_real(study.proposed.fates[at]->wait - with_it.fates[at]->wait);
    }
    study.one_more.push_back(std::move(gain));
  }
  return study;
}

std::optional<Fidelity> fidelity_of(const Workload& workload, const Replay& replay) {
  Fidelity fidelity;
  std::vector<double> errors;
  for (size_t at = 0; at < workload.jobs.size(); ++at) {
    const PastJob& job = workload.jobs[at];
    if (!job.counted() || !job.started) continue;
    ++fidelity.jobs;
    const std::optional<JobFate>& fate = replay.fates[at];
    if (!fate) continue;
    errors.push_back(std::abs(as_real(fate->started - *job.started)));
    fidelity.near += errors.back() <= std::max(2.0, as_real(job.waited) / 10) ? 1 : 0;
    fidelity.real_mean_wait_s += as_real(job.waited);
    fidelity.mean_wait_s += as_real(fate->wait);
  }
  if (fidelity.jobs == 0) return std::nullopt;
  fidelity.not_started = fidelity.jobs - std::ssize(errors);
  if (errors.empty()) return fidelity;
  std::ranges::sort(errors);
  fidelity.real_mean_wait_s /= static_cast<double>(errors.size());
  fidelity.mean_wait_s /= static_cast<double>(errors.size());
  fidelity.median_error_s = percentile_of(errors, 50);
  fidelity.p95_error_s = percentile_of(errors, 95);
  fidelity.worst_error_s = errors.back();
  return fidelity;
}

SeatCurve vary_seats(const Workload& workload, const SimulatedPool& pool, const SeatRange& range,
                     const StudyProgress& progress) {
  SeatCurve curve{range.token, seats_of(pool, range.token)};
  for (const int64_t seats : range.seats) {
    const SimulatedPool varied = with_seats(pool, range.token, Amount::whole(seats));
    curve.points.emplace_back(
        seats, figures_of(replay_as(fmt::format("{} {}", seats, range.token), workload, varied, progress)));
  }
  return curve;
}

}  // namespace allot::tools
