#include "negotiator/core/submit_counts.h"

#include <set>

namespace allot::negotiator {

std::vector<config::Rule> SubmitCounts::submit_rules(JobFacts facts, WallTime now) const {
  std::vector<std::string> partitions = std::exchange(facts.also_queued_in, {});
  partitions.insert(partitions.begin(), facts.partition);
  std::vector<config::Rule> rules;
  for (std::string& partition : partitions) {
    facts.partition = std::move(partition);
    for (config::Rule& rule : rules_->rules_for(facts, {}, now)) {
      if (rule.stage == config::Stage::queued) rules.push_back(std::move(rule));
    }
  }
  return rules;
}

void SubmitCounts::add(Totals& totals, const JobFacts& facts, int64_t count, WallTime now) const {
  if (count == 0) return;
  if (recorder_ != nullptr && &totals == &totals_) recorder_->count_in_queue(count);
  std::set<std::string> charged;
  for (const config::Rule& rule : submit_rules(facts, now)) {
    if (!rule.wanted || !charged.insert(rule.counter).second) continue;
    if ((totals[rule.counter] += *rule.wanted * count) == Amount{}) totals.erase(rule.counter);
    if (recorder_ != nullptr && &totals == &totals_) recorder_->count_queued(rule, facts, *rule.wanted * count);
  }
}

void SubmitCounts::add_queue(const Queue& queue, int64_t sign, WallTime now) {
  for (const auto& [facts, count] : queue.counts) add(totals_, facts, sign * count, now);
  for (const auto& [id, counts] : queue.admitted) {
    for (const QueuedCount& admitted : counts) add(totals_, admitted.facts, sign * admitted.count, now);
  }
}

void SubmitCounts::recount(WallTime now) {
  totals_.clear();
  for (const auto& [name, queue] : queues_) add_queue(queue, 1, now);
}

void SubmitCounts::reset(const std::string& submitter, const std::vector<QueuedCount>& counts, WallTime now) {
  add_queue(std::exchange(queues_[submitter], {}), -1, now);
  for (const QueuedCount& count : counts) on_count(submitter, count, now);
}

void SubmitCounts::on_count(const std::string& submitter, const QueuedCount& count, WallTime now) {
  std::map<JobFacts, int64_t>& counts = queues_[submitter].counts;
  add(totals_, count.facts, count.count - std::exchange(counts[count.facts], count.count), now);
  if (count.count == 0) counts.erase(count.facts);
}

std::optional<Refusal> SubmitCounts::admit(const std::string& submitter, const Admit& request,
                                           const Scheduler& scheduler, WallTime now) {
  on_admit_done(submitter, request.id, now);
  Totals change;
  for (const QueuedCount& replaced : request.replaces) add(change, replaced.facts, -replaced.count, now);
  std::vector<QueuedCount> admitted;
  for (const Demand& jobs : request.jobs) {
    JobFacts facts = jobs.request.facts;
    facts.also_queued_in = jobs.request.other_partitions;
    for (const config::Rule& rule : submit_rules(facts, now)) {
      if (auto refusal = config::check_submission(rule, total(rule.counter) + change[rule.counter], jobs.count))
        return refusal;
    }
    for (const config::Rule& rule :
         rules_->rules_for(facts, rules_->least_charge(jobs.request, facts.partition), now)) {
      if (rule.stage == config::Stage::queued || rule.breach != config::Breach::refuse_if_full || !rule.maximum)
        continue;
      if (auto refusal = config::check_submission(rule, scheduler.counter_total(rule.counter, now), jobs.count))
        return refusal;
    }
    facts.time_limit.reset();
    admitted.push_back({std::move(facts), jobs.count});
    add(change, admitted.back().facts, jobs.count, now);
  }
  for (const QueuedCount& count : admitted) add(totals_, count.facts, count.count, now);
  queues_[submitter].admitted[request.id] = std::move(admitted);
  return std::nullopt;
}

void SubmitCounts::on_admit_done(const std::string& submitter, CallId id, WallTime now) {
  const auto admitted = queues_[submitter].admitted.extract(id);
  if (admitted.empty()) return;
  for (const QueuedCount& count : admitted.mapped()) add(totals_, count.facts, -count.count, now);
}

std::map<JobFacts, int64_t> SubmitCounts::queued() const {
  std::map<JobFacts, int64_t> all;
  for (const auto& [facts, count] : queued_by_template()) {
    JobFacts plain = facts;
    plain.job_template.clear();
    all[std::move(plain)] += count;
  }
  return all;
}

std::map<JobFacts, int64_t> SubmitCounts::queued_by_template() const {
  std::map<JobFacts, int64_t> all;
  const auto add_to_first = [&](JobFacts facts, int64_t count) {
    facts.also_queued_in.clear();
    all[std::move(facts)] += count;
  };
  for (const auto& [name, queue] : queues_) {
    for (const auto& [facts, count] : queue.counts) add_to_first(facts, count);
    for (const auto& [id, counts] : queue.admitted) {
      for (const QueuedCount& admitted : counts) add_to_first(admitted.facts, admitted.count);
    }
  }
  return all;
}

Amount SubmitCounts::total(const std::string& counter) const {
  const auto found = totals_.find(counter);
  return found == totals_.end() ? Amount{} : found->second;
}

}  // namespace allot::negotiator
