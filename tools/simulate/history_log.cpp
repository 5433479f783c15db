#include "tools/simulate/history_log.h"

#include <algorithm>
#include <cmath>

#include "config/rules/held_tokens.h"
#include "config/rules/terms.h"
#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "schema/classad/meter.h"
#include "schema/jobs/job_state.h"
#include "schema/jobs/token_changes.h"
#include "schema/posix/users.h"
#include "schema/resources/amount.h"
#include "submit/core/admission/pool_view.h"
#include "submit/core/job/dependencies.h"

namespace allot::tools {
namespace {

// Of one array that never ran. More of them would keep no more from other jobs.
constexpr int64_t kMostIdleTasksReplayed = 10'000;
constexpr int64_t kOutsideSamples = 20'000;
constexpr Millis kShortestOutsideSample{20};

// Release 0.1.0 kept only the seconds.
std::optional<WallTime> exact_date(const classad::Ad& ad, attr::Name seconds, attr::Name milliseconds) {
  const int64_t whole = ad.get_integer(seconds).value_or(0);
  if (whole <= 0) return std::nullopt;
  const std::optional<int64_t> exact = ad.get_integer(milliseconds);
  return exact && *exact / 1000 == whole ? WallTime{Millis{*exact}} : from_unix_seconds(whole);
}

// One row of the listing, for one of its jobs.
struct PastAttempt {
  const classad::Ad* ad = nullptr;
  WallTime submitted{};
  std::optional<WallTime> eligible;
  std::optional<WallTime> started;
  std::optional<WallTime> ended;
};

PastAttempt attempt_in(const classad::Ad& ad) {
  PastAttempt attempt{&ad, exact_date(ad, attr::kQDate, attr::kQDateMs).value_or(WallTime{})};
  attempt.eligible = exact_date(ad, attr::kEligibleDate, attr::kEligibleDateMs);
  if (attempt.eligible) attempt.eligible = std::max(*attempt.eligible, attempt.submitted);
  if (ad.contains(attr::kAllocNodes)) attempt.started = exact_date(ad, attr::kJobCurrentStartDate, attr::kStartDateMs);
  if (ad.contains(attr::kEndState)) attempt.ended = exact_date(ad, attr::kCompletionDate, attr::kEndDateMs);
  return attempt;
}

class HistoryReader {
 public:
  HistoryReader(const std::vector<const SimulatedPool*>& pools, WallTime now) : now_(now) {
    for (const SimulatedPool* pool : pools) {
      view_.set_policy(pool->policy);
      view_.set_machines({.machines = pool->machines});
    }
  }

  Workload read(const std::vector<ListedJobs>& listing) && {
    for (auto like = listing.rbegin(); like != listing.rend(); ++like) {
      const PastAttempt attempt = attempt_in(*like->ad);
      if (attempt.ended && !attempt.started) workload_.dropped["never ran"] += like->procs.count;
      for (int64_t i = 0; i < std::min(like->procs.count, kMostIdleTasksReplayed); ++i)
        attempts_[{number_for(*like), like->procs.first + i * like->procs.step}].push_back(attempt);
    }
    for (auto& [id, attempts] : attempts_) {
      std::ranges::stable_sort(attempts, {},
                               [](const PastAttempt& one) { return one.ended.value_or(WallTime::max()); });
      note_outcome(id, attempts);
    }
    for (const auto& [id, attempts] : attempts_) add_job(id, attempts);
    if (rough_ > 0)
      workload_.warnings.push_back(fmt::format(
          "{} job(s) ran under release 0.1.0, which kept their times to the second, and not when they gave tokens back",
          rough_));
    if (restless_ > 0)
      workload_.warnings.push_back(
          fmt::format("{} job(s) took and gave back tokens too often for the history to keep all of it; each holds its "
                      "last known tokens until its end",
                      restless_));
    return std::move(workload_);
  }

 private:
  // Submit daemons of release 0.1.0 each number their clusters from 1, so the later of two alike gets a number apart.
  int64_t number_for(const ListedJobs& jobs) {
    constexpr int64_t kApart = int64_t{1} << 40;
    std::vector<std::string>& submitters = submitters_of_[jobs.cluster];
    if (!contains(submitters, jobs.submitter)) submitters.push_back(jobs.submitter);
    return jobs.cluster + kApart * (std::ranges::find(submitters, jobs.submitter) - submitters.begin());
  }

  bool is_ambiguous(int64_t cluster) const {
    const auto found = submitters_of_.find(cluster);
    return found != submitters_of_.end() && found->second.size() > 1;
  }

  void note_outcome(JobId id, const std::vector<PastAttempt>& attempts) {
    const PastAttempt& last = attempts.back();
    const submit::TargetState own{attempts.front().started ? attempts.front().started : last.ended,
                                  last.ended.has_value(), last.ended && end_state_of(*last.ad) != EndState::completed};
    outcomes_[{id.cluster, id.proc}] = own;
    const auto [all, is_new] = outcomes_.try_emplace({id.cluster, std::nullopt}, own);
    if (!own.started) all->second.started.reset();
    all->second.left = all->second.left && own.left;
    all->second.failed = all->second.failed || own.failed;
    if (is_new) by_name_[name_of(*last.ad)].push_back(id.cluster);
  }

  static std::pair<std::string, std::string> name_of(const classad::Ad& ad) {
    return {submit::text_of(ad, attr::kOwner), submit::text_of(ad, attr::kJobBatchName)};
  }

  void add_job(JobId id, const std::vector<PastAttempt>& attempts) {
    std::shared_ptr<QueueDetails> before;
    WallTime before_ended{};
    // Whether a job is preempted is for the replay to find, so the attempt after that stands for both.
    const PastAttempt* arrival = nullptr;
    for (const PastAttempt& attempt : attempts) {
      const bool is_last = &attempt == &attempts.back();
      if (arrival == nullptr) arrival = &attempt;
      if (!is_last && end_state_of(*attempt.ad) == EndState::preempted) {
        waited_ += attempt.started.value_or(now_) - attempt.eligible.value_or(attempt.submitted);
        continue;
      }
      Result<PastJob> job = job_of(attempt, *arrival);
      if (!job) {
        if (attempt.started && attempt.ended) ++workload_.dropped["its request cannot be read"];
        return;
      }
      const auto details = std::make_shared<QueueDetails>(details_of(id, attempt));
      details->counted = is_last && attempt.started && attempt.ended;
      add_token_steps(*attempt.ad, *job, *details);
      if (arrival != &attempt && (!attempt.ended || end_state_of(*attempt.ad) == EndState::cancelled))
        leave_length_open(arrival, attempt, *job, *details);
      if (before) {
        details->is_first = false;
        before->next_attempt = workload_.jobs.size();
        before->pause = std::max(arrival->eligible.value_or(now_) - before_ended, Millis{0});
      } else {
        add_prerequisites(*arrival, *details);
      }
      job->details = before = details;
      before_ended = attempt.ended.value_or(now_);
      workload_.jobs.push_back(*std::move(job));
      arrival = nullptr;
    }
  }

  // The last attempt did not run its course, so it does not say how long those that were preempted would have run.
  void leave_length_open(const PastAttempt* preempted, const PastAttempt& last, PastJob& job, QueueDetails& details) {
    details.withdrawn = last.ended.value_or(now_);
    details.counted = false;
    for (; preempted != &last; ++preempted) {
      QueueDetails its;
      job.started = preempted->started;
      add_token_steps(*preempted->ad, job, its);
      if (its.token_steps.size() > details.token_steps.size()) details.token_steps = std::move(its.token_steps);
    }
  }

  // As it was asked for, so that the policy of the replay chooses the defaults.
  Result<Request> request_of(const classad::Ad& job) const {
    classad::Ad ad = job;
    if (const auto choices = job.get_string(attr::kPartitionChoices)) ad.set(attr::kPartition, *choices);
    for (const attr::Name name : {attr::kAllowedNodes, attr::kAllowedFeatures}) ad.set(name, classad::Value());
    for (const attr::Name name : {attr::kPartition, attr::kAccount, attr::kQos, attr::kTimeLimit, attr::kExclusive}) {
      if (submit::is_defaulted(job, name)) ad.set(name, classad::Value());
    }
    ALLOT_ASSIGN(Request request, submit::request_of(ad, view_.match_names()));
    config::forget_default_sizes(request);
    request.wants_slot_ad = false;
    request.facts.accounting_group =
        job.get_string(attr::kAcctGroup).value_or(submit::text_of(job, attr::kAccountingGroup));
    return request;
  }

  Result<PastJob> job_of(const PastAttempt& attempt, const PastAttempt& arrival) {
    const classad::Meter meter(classad::kJobAllowance);
    const Millis waited_before = std::exchange(waited_, {});
    if (std::exchange(last_ad_, attempt.ad) != attempt.ad) last_request_ = request_of(*attempt.ad);
    if (!last_request_) return last_request_.error();
    PastJob job{.submitted = arrival.submitted,
                .request = *last_request_,
                .priority = std::clamp<int64_t>(submit::number_of(*attempt.ad, attr::kJobPrio), INT32_MIN, INT32_MAX),
                .started = attempt.started};
    if (!attempt.started) return job;
    job.waited = waited_before + std::max(*attempt.started - attempt.eligible.value_or(attempt.submitted), Millis{0});
    job.run_time = std::max(attempt.ended.value_or(now_) - *attempt.started, Millis{1});
    if (attempt.ended && !attempt.ad->contains(attr::kStartDateMs)) {
      ++rough_;
      job.run_time = std::max<Millis>(job.run_time, Seconds{1});
    }
    return job;
  }

  QueueDetails details_of(JobId id, const PastAttempt& attempt) {
    const classad::Ad& ad = *attempt.ad;
    const auto named = [&](attr::Name name) { return submit::is_defaulted(ad, name) ? "" : submit::text_of(ad, name); };
    const std::string owner = submit::text_of(ad, attr::kOwner);
    const std::string throttle = submit::text_of(ad, attr::kThrottleGroup);
    QueueDetails details{.id = id,
                         .nice = std::clamp<int64_t>(submit::number_of(ad, attr::kNice), INT32_MIN, INT32_MAX),
                         .at_most = std::max<int64_t>(submit::number_of(ad, attr::kMaxRunning), 0),
                         .throttle = throttle.empty() ? std::to_string(id.cluster) : owner + "|" + throttle,
                         .groups = groups_of(owner),
                         .owner_is_admin = ad.get_integer(attr::kOwnerUid) == 0,
                         .job_template = named(attr::kJobTemplate),
                         .priority_level = named(attr::kPriorityLevel)};
    if (const auto limit = ad.get_integer(attr::kTimeLimit)) details.time_limit = Seconds{*limit};
    if (!attempt.started) details.withdrawn = attempt.ended.value_or(now_);
    return details;
  }

  const std::vector<std::string>& groups_of(const std::string& user) {
    const auto [known, is_new] = groups_.try_emplace(user);
    const Result<posix::User> found = is_new ? posix::find_user(user) : Error{};
    if (!found) return known->second;
    for (const uint32_t group : found->groups) known->second.push_back(posix::group_name(group));
    return known->second;
  }

  void add_token_steps(const classad::Ad& ad, PastJob& job, QueueDetails& details) {
    const Result<TokenTimeline> timeline = parse_token_changes(submit::text_of(ad, attr::kTokenChanges));
    if (!job.started || !timeline || timeline->steps.empty()) return;
    restless_ += timeline->cut_short ? 1 : 0;
    const std::vector<HeldTokens>& steps = timeline->steps;
    // An edit in mid-job has changed the request too.
    if (job.request.other_tokens.empty() && !job.request.tokens_depend_on_machine)
      job.request.tokens = steps.front().tokens;
    for (size_t at = 1; at < steps.size(); ++at) {
      const HeldTokens& last = steps[at - 1];
      const Millis asked = std::max(steps[at].asked, last.from);
      details.token_steps.push_back({asked - last.from, config::beyond(last.tokens, steps[at].tokens),
                                     config::beyond(steps[at].tokens, last.tokens)});
      job.run_time -= std::clamp(steps[at].from - asked, Millis{0}, job.run_time);
    }
  }

  // A singleton waits for the earlier submissions of its name, and the last singleton among them did for the rest.
  std::vector<DependencyTerm> spelt_out(const DependencyTerm& term, JobId id, const classad::Ad& ad) {
    if (term.kind != DependencyKind::singleton) {
      std::vector terms{term};
      if (term.kind == DependencyKind::after_corresponding && !term.proc && attempts_.contains({term.cluster, id.proc}))
        terms.front().proc = id.proc;
      return terms;
    }
    std::vector<DependencyTerm> terms;
    const std::vector<int64_t>& namesakes = by_name_[name_of(ad)];
    for (auto at = std::ranges::lower_bound(namesakes, id.cluster); at != namesakes.begin();) {
      terms.push_back({.kind = DependencyKind::after_any, .cluster = *--at});
      const PastAttempt& earlier = attempts_.lower_bound({*at, 0})->second.front();
      if (earlier.started && iequals(submit::text_of(*earlier.ad, attr::kDependency), "singleton")) break;
    }
    return terms;
  }

  // Jobs end in the replay as they really did, so it is known which terms are met, and only their time is open. Where
  // that cannot be worked out, as after a hold or for a job that the history lacks, the real time stands.
  void add_prerequisites(const PastAttempt& attempt, QueueDetails& details) {
    const classad::Ad& ad = *attempt.ad;
    details.not_before = attempt.eligible.value_or(attempt.started ? attempt.submitted : WallTime::max());
    const Result<Dependencies> asked = submit::parse_dependencies(submit::text_of(ad, attr::kDependency));
    details.has_dependency = asked && !asked->terms.empty();
    if (!attempt.started || !asked || asked->terms.empty()) return;
    bool all_known = !ad.contains(attr::kReleaseReason);
    for (const DependencyTerm& typed : asked->terms) {
      if (asked->any && typed.kind == DependencyKind::singleton) return details.prerequisites.clear();
      for (DependencyTerm& term : spelt_out(typed, details.id, ad)) {
        const auto outcome = is_ambiguous(term.cluster) ? outcomes_.end() : outcomes_.find({term.cluster, term.proc});
        if (outcome == outcomes_.end() && asked->any) return details.prerequisites.clear();
        if (outcome != outcomes_.end()) submit::judge(term, outcome->second);
        if (term.state == DependencyState::met) {
          details.prerequisites.push_back({{term.cluster, term.proc, term.kind == DependencyKind::after}, term.delay});
        } else if (!asked->any) {
          all_known = false;
        }
      }
    }
    details.any_will_do = asked->any;
    if (all_known && !details.prerequisites.empty())
      details.not_before = from_unix_seconds(submit::number_of(ad, attr::kDeferralTime));
  }

  WallTime now_;
  submit::PoolView view_;
  std::map<int64_t, std::vector<std::string>> submitters_of_;  // by cluster
  std::map<JobId, std::vector<PastAttempt>> attempts_;
  std::map<std::pair<int64_t, std::optional<int64_t>>, submit::TargetState> outcomes_;  // of jobs and of clusters
  std::map<std::pair<std::string, std::string>, std::vector<int64_t>> by_name_;
  std::map<std::string, std::vector<std::string>> groups_;
  const classad::Ad* last_ad_ = nullptr;
  Result<Request> last_request_ = Request{};
  Millis waited_{};  // by the attempts that the next one stands for
  int64_t rough_ = 0;
  int64_t restless_ = 0;
  Workload workload_;
};

WallTime first_submission(const Workload& workload, WallTime otherwise) {
  for (const PastJob& job : workload.jobs) otherwise = std::min(otherwise, job.submitted);
  return otherwise;
}

}  // namespace

ListJobs history_query() {
  return {.queued = true, .ended = true, .earlier_attempts = true};
}

Workload read_history(const std::vector<ListedJobs>& listing, const std::vector<const SimulatedPool*>& pools,
                      WallTime now) {
  return HistoryReader(pools, now).read(listing);
}

GetLimitHistory outside_query(const Workload& workload, const Settings& settings, WallTime now) {
  GetLimitHistory query{.from = first_submission(workload, now)};
  for (const auto& [token, command] : settings.tokens.probes)
    query.series.push_back(fmt::format("{0}||{1}{0}", token, kTokenPrefix));
  // The negotiator gives only so many samples in all.
  const int64_t samples = std::min<int64_t>(kOutsideSamples, 400'000 / std::max<int64_t>(std::ssize(query.series), 1));
  query.step = std::max((now - query.from) / samples, kShortestOutsideSample);
  query.step_origin = query.from;
  return query;
}

void add_outside_seats(Workload& workload, const LimitHistory& record) {
  for (const LimitPast& past : record.limits) {
    std::map<WallTime, Amount>& changes = workload.outside[past.id.limit];
    for (const LimitStep& step : past.steps) {
      if (step.sums.seconds <= 0) continue;
      const Amount seats = Amount::whole(std::llround(step.sums.outside_s / step.sums.seconds));
      if (changes.empty() || changes.rbegin()->second != seats) changes[step.from] = seats;
    }
  }
  if (!record.limits.empty() && record.began > first_submission(workload, record.began)) {
    workload.warnings.push_back(
        fmt::format("the record of seats outside the pool begins at {}, so the replay has none in use before then",
                    format_timestamp(record.began)));
  }
}

void add_outages(Workload& workload, const MachineList& machines, WallTime now) {
  for (const MachineStatus& status : machines.machines) {
    std::vector<Outage>& outages = workload.outages[status.record.machine.name];
    outages.push_back({WallTime{}, status.record.first_seen});
    for (const Outage& outage : status.record.outages) outages.push_back({outage.from, outage.until.value_or(now)});
  }
}

}  // namespace allot::tools
