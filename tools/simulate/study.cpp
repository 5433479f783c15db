#include "tools/simulate/study.h"

#include <algorithm>

#include "config/settings.h"

namespace allot::tools {
namespace {

// Each costs a whole replay.
constexpr size_t kTokensTried = 5;

double as_real(Seconds length) {
  return static_cast<double>(length.count());
}

std::vector<UserWait> waits_by_user(const Workload& workload, const Replay& proposed,
                                    const std::optional<Replay>& present) {
  std::map<std::string, UserWait> sums;
  for (size_t at = 0; at < workload.jobs.size(); ++at) {
    if (!proposed.fates[at] || (present && !present->fates[at])) continue;
    UserWait& sum = sums[workload.jobs[at].request.facts.user];
    ++sum.jobs;
    sum.mean_wait_s += as_real(proposed.fates[at]->wait);
    if (present) sum.present_mean_wait_s = sum.present_mean_wait_s.value_or(0) + as_real(present->fates[at]->wait);
  }
  std::vector<UserWait> users;
  for (auto& [user, sum] : sums) {
    sum.user = user;
    sum.mean_wait_s /= static_cast<double>(sum.jobs);
    if (present) *sum.present_mean_wait_s /= static_cast<double>(sum.jobs);
    users.push_back(sum);
  }
  std::stable_sort(users.begin(), users.end(),
                   [](const UserWait& a, const UserWait& b) { return a.change_s() < b.change_s(); });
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
  figures.p95_wait_s = waits[(waits.size() * 95 + 99) / 100 - 1];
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
  const auto replay_as = [&](const std::string& what, const SimulatedPool& pool) {
    return replay(workload, pool, [&](size_t submitted) {
      if (progress) progress(what, static_cast<double>(submitted) / static_cast<double>(workload.jobs.size()));
    });
  };
  Study study{replay_as(present ? "the proposed policy" : "replaying", proposed)};
  if (present) study.present = replay_as("the present policy", *present);
  study.users = waits_by_user(workload, study.proposed, study.present);

  std::vector<std::pair<std::string, Seconds>> tokens(study.proposed.wait_by_token.begin(),
                                                      study.proposed.wait_by_token.end());
  std::stable_sort(tokens.begin(), tokens.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  tokens.resize(std::min(tokens.size(), kTokensTried));
  for (const auto& [token, waited] : tokens) {
    const TokenLimit* limit = config::token_limit(proposed.policy.settings, token);
    if (limit == nullptr) continue;
    SimulatedPool richer = proposed;
    const Amount maximum = limit->maximum + Amount::whole(1);
    richer.policy.settings.tokens.limits[token] = {maximum, limit->origin, limit->field};
    const Replay with_it = replay_as("one more " + token, richer);
    OneMore gain{token, maximum, figures_of(with_it).mean_wait_s};
    for (size_t at = 0; at < workload.jobs.size(); ++at) {
      if (with_it.fates[at] && study.proposed.fates[at])
        gain.saved_wait_s += as_real(study.proposed.fates[at]->wait - with_it.fates[at]->wait);
    }
    study.one_more.push_back(std::move(gain));
  }
  return study;
}

}  // namespace allot::tools
