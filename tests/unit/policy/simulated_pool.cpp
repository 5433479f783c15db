#include "tests/unit/policy/simulated_pool.h"

#include "config/settings.h"
#include "schema/resources/amount.h"

namespace allot::testing {
namespace {

Machine machine_of(const NodeSpec& node) {
  Slot slot{1, true, config::capacity_of(node)};
  for (const GresSpec& gres : node.gres) {
    for (int64_t i = 0; i < gres.count; ++i)
      slot.devices.push_back({"gres/" + gres.name, gres.type, std::to_string(slot.devices.size())});
  }
  return {.name = node.name, .features = node.features, .slots = {slot}};
}

}  // namespace

SimulatedPool::SimulatedPool(Site given) : site(std::move(given)), scheduler(site.rules, ClaimId{1}, site.now) {
  for (const NodeSpec& node : site.policy().settings.nodes) scheduler.set_machine(machine_of(node), true);
}

std::optional<Refusal> SimulatedPool::offer(const Job& job) {
  const config::Admission admission = site.admit(job);
  if (admission.refusal) return admission.refusal;
  const Request& request = admission.request;
  if (admission.needs_pool_counts) {
    std::map<std::string, Amount> queued;
    for (size_t i = 0; i < submissions.size(); ++i) {
      for (const config::Rule& rule : site.rules->rules_for(submissions[i].demand.request.facts, {}, site.now))
        queued[rule.counter] += Amount::whole(submissions[i].demand.count + running_jobs(i));
    }
    for (const config::Rule& rule :
         site.rules->rules_for(request.facts, site.rules->least_charge(request, request.facts.partition), site.now)) {
      const Amount used =
          rule.stage == config::Stage::queued ? queued[rule.counter] : scheduler.counter_total(rule.counter, site.now);
      if (auto refusal = config::check_submission(rule, used, job.count)) return refusal;
    }
  }
  const size_t number = submissions.size() + 1;
  submissions.push_back({job,
                         {.group = GroupId{number},
                          .count = job.count,
                          .cluster = static_cast<int64_t>(number),
                          .submitted = site.now,
                          .eligible = site.now,
                          .request = request}});
  send(number - 1);
  return std::nullopt;
}

size_t SimulatedPool::submit(const Job& job) {
  REQUIRE_EQ(offer(job).value_or(Refusal{}).message, "");
  settle();
  return submissions.size() - 1;
}

void SimulatedPool::edit(size_t submission, const Job& job) {
  const config::Admission admission = site.admit(job);
  if (admission.refusal) return;
  submissions.at(submission).demand.request = admission.request;
  send(submission);
}

void SimulatedPool::send(size_t submission) {
  scheduler.set_demand("queue", submissions.at(submission).demand);
}

void SimulatedPool::reload() {
  scheduler.set_policy(site.rules, site.now);
  if (!site.resets.empty()) scheduler.reset_usage(std::exchange(site.resets, {}), site.now);
}

void SimulatedPool::settle() {
  for (bool again = true; again;) {
    const negotiator::Decisions decisions = scheduler.cycle(site.now);
    for (const negotiator::Grant& grant : decisions.grants) {
      const size_t submission = static_cast<size_t>(grant.group.group) - 1;
      if (on_grant) on_grant(grant.claim);
      --submissions.at(submission).demand.count;
      running[grant.claim.id] = {grant.claim, submission};
      scheduler.name_job(grant.claim.id, {submissions[submission].demand.cluster, static_cast<int32_t>(grant.claim.id)},
                         1);
    }
    for (const auto& [group, blocker] : decisions.reasons)
      submissions.at(static_cast<size_t>(group.group) - 1).reason = blocker;
    for (const StopClaim& victim : decisions.victims) {
      ++submissions[running.at(victim.claim).submission].preemptions;
      end(victim.claim, victim.cause == EndCause::preempted);
    }
    again = decisions.unfinished || !decisions.victims.empty();
  }
}

std::optional<WallTime> SimulatedPool::end_of(const Running& job) const {
  const std::optional<Seconds> limit = job.claim.facts.time_limit;
  if (!limit) return std::nullopt;
  const int64_t percent =
      submissions[job.submission].job.ends_early ? 50 + static_cast<int64_t>(job.claim.id) * 37 % 51 : 100;
  return job.claim.started + *limit * percent / 100;
}

void SimulatedPool::pass(Seconds length) {
  const WallTime until = site.now + length;
  while (site.now < until) {
    WallTime next = std::min(until, scheduler.next_deadline().value_or(until));
    for (const auto& [id, job] : running) next = std::min(next, end_of(job).value_or(until));
    site.now = std::max(next, site.now + Millis{1});
    std::vector<ClaimId> due;
    for (const auto& [id, job] : running) {
      if (end_of(job).value_or(WallTime::max()) <= site.now) due.push_back(id);
    }
    for (const ClaimId id : due) end(id);
    settle();
  }
}

void SimulatedPool::end(ClaimId claim, bool requeue) {
  const Running job = running.extract(claim).mapped();
  const int64_t energy =
      submissions[job.submission].job.watts * std::chrono::floor<Seconds>(site.now - job.claim.started).count();
  scheduler.release(claim, site.now, energy);
  joules[job.claim.facts] += energy;
  const UsageTotal total = scheduler.add_usage(
      {++usage_serial_, claim, job.claim.facts, job.claim.charged, job.claim.started, site.now, energy});
  usage[total.facts] = total;
  if (!requeue) return;
  ++submissions[job.submission].demand.count;
  send(job.submission);
}

void SimulatedPool::finish(size_t submission, int count) {
  std::vector<ClaimId> chosen;
  for (const auto& [id, job] : running) {
    if (job.submission == submission && std::ssize(chosen) < count) chosen.push_back(id);
  }
  REQUIRE_EQ(std::ssize(chosen), count);
  for (const ClaimId id : chosen) end(id);
  settle();
}

int SimulatedPool::running_jobs(size_t submission) const {
  int count = 0;
  for (const auto& [id, job] : running) count += job.submission == submission ? 1 : 0;
  return count;
}

int64_t SimulatedPool::held(std::string_view resource, const std::function<bool(const JobFacts&)>& counts) const {
  Amount total;
  for (const auto& [id, job] : running) {
    if (counts(job.claim.facts)) total += amount_of(job.claim.charged, resource);
  }
  return total.floor();
}

int64_t SimulatedPool::gpus_of(std::string_view user) const {
  return held("gres/gpu", [&](const JobFacts& facts) { return facts.user == user; });
}

}  // namespace allot::testing
