// The forecast against the scheduler that it was copied from, which goes on with all that it has derived.
#include <doctest/doctest.h>

#include "negotiator/forecast/estimates.h"
#include "negotiator/forecast/remedies.h"
#include "tests/unit/scheduler/random_site.h"

namespace allot::negotiator::test {
namespace {

using StartsByGroup = std::map<int64_t, std::vector<WallTime>>;

// A pool with every kind of rule and a queue, the same for the same seed.
Site busy_site(uint64_t seed) {
  Dice dice(seed);
  Features features = kEveryFeature;
  features.endless_jobs = dice.one_in(4);
  features.preemption = dice.one_in(2);
  features.resource_pools = dice.one_in(3);
  Site site = random_site(dice, features, random_order(dice));
  site.recounts = false;
  const WallTime from = site.now + Seconds(dice.between(0, 200));
  site.policy.settings.limits.push_back(
      {.name = "dated", .maximum = {{"jobs", Amount::whole(dice.between(0, 6))}}, .from = from, .until = from + 90s});
  site.add(Entity::qos, "capped", "MaxJobsPerUser=1 MaxTRESPerUser=cpu=4");
  for (int step = 0; step < 8; ++step) {
    for (int64_t jobs = dice.between(1, 3); jobs > 0; --jobs) {
      Job job = random_job(dice, features);
      if (dice.one_in(6)) job.qos = "capped";
      site.enqueue(job);
    }
    site.now += 10s;
    for (const auto& [id, claim] : std::map(site.claims)) {
      if (claim.facts.time_limit && claim.started + *claim.facts.time_limit <= site.now) site.release(id);
    }
    site.cycle();
    for (int round = 0; !site.victims.empty(); ++round) {
      REQUIRE_MESSAGE(round < 20, "jobs preempt each other without end, with seed ", seed, "\n", site.state());
      site.release_victims();
    }
  }
  return site;
}

// No job arrives, and each runs to its time limit. A preempted one goes at once, and is the next of its group to start.
class RunToLimits {
 public:
  explicit RunToLimits(Site& site) : scheduler_(*site.scheduler), now_(site.now) {
    for (const auto& [id, claim] : site.claims) groups_[id] = claim.job.cluster;
  }

  StartsByGroup until(WallTime last) {
    for (WallTime next = now_; next <= last; next = next_event()) {
      now_ = next;
      for (const auto& [id, group] : std::map(groups_)) {
        if (end_of(id) <= now_) end(id);
      }
      cycle();
    }
    return starts_;
  }

 private:
  WallTime end_of(ClaimId id) const {
    const Claim& claim = *scheduler_.find_claim(id);
    if (victims_.contains(id)) return now_;
    return claim.facts.time_limit ? claim.started + *claim.facts.time_limit : WallTime::max();
  }

  WallTime next_event() const {
    WallTime next = scheduler_.next_deadline().value_or(WallTime::max());
    for (const auto& entry : groups_) next = std::min(next, end_of(entry.first));
    return next;
  }

  void end(ClaimId id) {
    const Claim claim = *scheduler_.find_claim(id);
    const int64_t group = groups_.extract(id).mapped();
    scheduler_.release(id, now_);
    scheduler_.add_usage({0, id, claim.facts, claim.charged, claim.started, now_});
    if (victims_.erase(id) == 0) return;
    const GroupKey key{"s", static_cast<GroupId>(group)};
    scheduler_.set_count(key, scheduler_.waiting_in(key).count + 1);
    ++requeued_[group];
  }

  void cycle() {
    for (bool more = true; more;) {
      const Decisions decisions = scheduler_.cycle(now_);
      for (const Grant& grant : decisions.grants) {
        const auto group = groups_[grant.claim.id] = static_cast<int64_t>(grant.group.group);
        requeued_[group] > 0 ? void(--requeued_[group]) : starts_[group].push_back(now_);
      }
      for (const StopClaim& victim : decisions.victims) victims_.insert(victim.claim);
      more = decisions.unfinished || scheduler_.next_deadline().value_or(WallTime::max()) <= now_;
    }
  }

  Scheduler& scheduler_;
  WallTime now_;
  std::map<ClaimId, int64_t> groups_;
  std::set<ClaimId> victims_;
  std::map<int64_t, int64_t> requeued_;
  StartsByGroup starts_;
};

std::string seconds_in_words(const StartsByGroup& starts) {
  std::string text;
  for (const auto& [group, times] : starts) {
    text += fmt::format(" {}:", group);
    for (const WallTime time : times) text += fmt::format("{},", (time - kStart) / 1s);
  }
  return text;
}

// When the job starts, in the pool itself, once the remedy has been applied to it.
std::optional<WallTime> start_with(uint64_t seed, const ExplainDemand& query, const forecast::TriedRemedy& tried) {
  constexpr int64_t kEdited = 1000;
  Site site = busy_site(seed);
  int64_t group = query.demand.cluster;
  auto ordinal = static_cast<size_t>(query.ahead_in_group);
  if (tried.rules) site.scheduler->set_policy(tried.rules, site.now);
  if (tried.request) {
    site.scheduler->set_count({"s", query.demand.group}, query.demand.count - 1);
    Demand edited = query.demand;
    edited.group = static_cast<GroupId>(group = kEdited);
    edited.count = 1;
    edited.first_proc = static_cast<int64_t>(std::exchange(ordinal, 0));
    edited.request = *tried.request;
    site.scheduler->set_demand("s", edited);
  }
  const std::vector<WallTime> starts = RunToLimits(site).until(*tried.remedy.start)[group];
  return ordinal < starts.size() ? std::optional(starts[ordinal]) : std::nullopt;
}

}  // namespace

TEST_CASE("with no new arrivals, and jobs that run to their time limits, each job starts exactly when forecast") {
  size_t jobs = 0;
  for (uint64_t seed = first_seed(); seed <= last_seed(40); ++seed) {
    Site site = busy_site(seed);
    StartsByGroup foreseen;
    for (const JobsForecast& row : forecast::make_forecast(forecast::backlog_of(*site.scheduler, site.now), {}).jobs) {
      CHECK(row.latest.has_value() == row.no_estimate.empty());
      for (int64_t i = 0; row.latest && i < row.procs.count; ++i, ++jobs) foreseen[row.cluster].push_back(*row.latest);
    }
    INFO("seed ", seed, "\n", site.state());
    CHECK(seconds_in_words(foreseen) == seconds_in_words(RunToLimits(site).until(kStart + 24h)));
  }
  CHECK(jobs > 400);
}

TEST_CASE("applying a printed remedy starts the job, at the time that it gave") {
  std::map<std::string, int64_t> applied;
  for (uint64_t seed = first_seed(); seed <= last_seed(10); ++seed) {
    const Site site = busy_site(seed);
    const forecast::Backlog backlog = forecast::backlog_of(*site.scheduler, site.now);
    for (const auto& [group, demand] : site.demands) {
      if (demand.count == 0 || (group + static_cast<int64_t>(seed)) % 3 != 0) continue;
      const ExplainDemand query{demand, demand.count - 1, JobId{group, demand.count - 1}};
      const forecast::BatchJob job = forecast::find_job(backlog, "s", query).value_or(forecast::BatchJob{});
      Explanation why = site.scheduler->explain("s", query, site.now);
      forecast::add_estimates(backlog, job, {}, why);
      for (const forecast::TriedRemedy& tried : forecast::find_remedies(backlog, job, query, why, {})) {
        if (!tried.remedy.start) continue;
        INFO("seed ", seed, ", group ", query.demand.cluster, ": ", tried.remedy.change, "\n", site.state());
        CHECK(start_with(seed, query, tried) == tried.remedy.start);
        CHECK(tried.remedy.start < why.estimated_start.value_or(WallTime::max()));
        ++applied[tried.remedy.by_admin ? "admin" : tried.remedy.at_once ? "at once" : "sooner"];
      }
    }
  }
  for (const char* kind : {"admin", "at once", "sooner"}) CHECK_MESSAGE(applied[kind] > 0, kind);
}

}  // namespace allot::negotiator::test
