#include "tests/simulation/checker.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/amount.h"

namespace allot::faults {
namespace {

template <class... Args>
void demand(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw Violation(fmt::format(format, std::forward<Args>(args)...));
}

Share share_of(const Claim& claim) {
  Share share;
  for (const ClaimPart& part : claim.parts) {
    share.cpus += amount_of(part.resources, "cpu").floor();
    share.a100s += gpus_in(part, "a100");
  }
  for (const auto& [resource, amount] : claim.charged) {
    if (resource.starts_with(kTokenPrefix)) share.tokens[resource.substr(kTokenPrefix.size())] = amount.floor();
  }
  return share;
}

std::string mismatch_on(const ClaimPart& part, const SitePartition& partition, Terms terms) {
  if (terms.tasks > 0) terms.cpus = part.tasks;
  const Due due = due_in(partition, terms);
  if (!partition.has(part.machine) || (!terms.machine.empty() && terms.machine != part.machine)) return "machine";
  if (amount_of(part.resources, "cpu") != Amount::whole(due.cpus)) return "number of CPUs";
  if (amount_of(part.resources, "mem") != Amount::whole(due.mib)) return "memory";
  const int64_t gpus = due.exclusive ? site_machine(part.machine).gpus("") : terms.gpus.count;
  if (amount_of(part.resources, "gres/gpu") != (due.exclusive ? Amount::whole(1) : terms.gpus.of_each()) * gpus)
    return "share of GPUs";
  return gpus_in(part, "") == gpus && gpus_in(part, terms.gpus.type) >= terms.gpus.count ? "" : "GPUs";
}

}  // namespace

const ClaimPart* part_on(const Claim& claim, std::string_view machine) {
  const auto found = std::ranges::find(claim.parts, machine, &ClaimPart::machine);
  return found == claim.parts.end() ? nullptr : &*found;
}

Amount part_of_each_gpu(const ClaimPart& part) {
  return std::min(amount_of(part.resources, "gres/gpu"), Amount::whole(1));
}

int64_t gpus_in(const ClaimPart& part, std::string_view type) {
  return std::ranges::count_if(part.devices, [&](const Device& device) { return type.empty() || device.type == type; });
}

JobRecord& Checker::job_of(const Attempt& attempt) {
  return submissions.jobs(attempt.submission.value()).at(attempt.claim.job.proc);
}

std::map<std::string, int64_t> Checker::Attempt::believed_tokens() const {
  std::map<std::string, int64_t> tokens = first_tokens;
  for (const auto& [key, more] : taken) tokens[more.token] += more.amount;
  return tokens;
}

void Checker::on_grant(const Policy& policy) {
  if (std::exchange(policy_version_, policy.version) != policy.version) limits_ = std::make_shared<Limits>(policy);
  grants_.emplace_back(timeline_.now(), limits_);
}

void Checker::on_offer(const Claim& claim, const Policy& policy, WallTime now) {
  on_grant(policy);
  const auto id = static_cast<uint64_t>(claim.id);
  Attempt offered{claim, std::ssize(attempts_), limits_, std::nullopt, share_of(claim), timeline_.now()};
  offered.first_tokens = offered.share.tokens;
  demand(attempts_.emplace(claim.id, std::move(offered)).second, "claim {:x} was offered twice", id);
  seat_time.on_offer(claim);
  const std::string& own = claim.facts.reservation;
  for (const ClaimPart& part : claim.parts) {
    demand(own.empty() || (limits_->is_open(own, now) && limits_->has_machine(own, part.machine)),
           "claim {:x} is outside its reservation {}", id, own);
    demand(!limits_->is_reserved_against(part.machine, own, claim.facts.time_limit, now),
           "claim {:x} is inside another's reservation of {}", id, part.machine);
  }
}

std::string Checker::mismatch(const Claim& claim, const Terms& terms) const {
  if (terms.dependency && !submissions.may_be_met(*terms.dependency)) return "time: its dependency is not met";
  if (!contains(terms.partitions, claim.facts.partition)) return "partition";
  const SitePartition& partition = site_partition(claim.facts.partition);
  const std::optional<Seconds> limit = due_in(partition, terms).time_limit;
  if (claim.facts.time_limit != limit || (partition.max_time && limit > partition.max_time)) return "time limit";
  if (claim.facts.reservation != terms.reservation) return "reservation";
  if (std::ranges::count(alternatives_of(terms), share_of(claim).tokens, &Terms::tokens) == 0) return "tokens";
  int64_t tasks = 0;
  for (const ClaimPart& part : claim.parts) tasks += part.tasks;
  if (tasks != terms.tasks) return "number of tasks";
  if (tasks == 0 && std::ssize(claim.parts) != terms.machines) return "number of machines";
  for (const ClaimPart& part : claim.parts) {
    if (std::string wrong = mismatch_on(part, partition, terms); !wrong.empty()) return wrong;
  }
  return "";
}

void Checker::on_accept(const Accept& accept) {
  Attempt& attempt = attempts_.at(accept.claim);
  const size_t submission = std::stoul(accept.launch.arguments.at(0));
  attempt.submission = submission;
  attempt.claim.job = accept.job;
  job_of(attempt).accepted = true;
  std::string wrong;
  for (const Terms& terms : submissions.possible_terms(submission, accept.job.proc)) {
    wrong = mismatch(attempt.claim, terms);
    if (wrong.empty()) return;
  }
  throw Violation(fmt::format("job {}#{} was given, in partition {}, the wrong {}", submissions[submission].submitter,
                              to_string(accept.job), attempt.claim.facts.partition, wrong));
}

// A claim that was offered before another, and is alive now, had to be counted when that other was granted.
void Checker::check_limits(const Attempt& granted) const {
  const auto add = [&](Counts& counts, const Attempt& attempt) {
    Share share = attempt.share;
    share.tokens = attempt.first_tokens;
    granted.limits->add(counts, submissions[attempt.submission.value()], share);
  };
  Counts own;
  Counts totals;
  add(own, granted);
  for (const Attempt* other : live_attempts()) {
    if (other->offered <= granted.offered) add(totals, *other);
  }
  for (const auto& [counter, amount] : own) {
    const int64_t total = totals[counter];
    const int64_t maximum = granted.limits->maximum(counter).value_or(total);
    demand(total <= maximum, "overrun: live processes hold {} of {} {}, whose maximum was {} when job {} was granted",
           total, counter.limit, counter.home, maximum, to_string(granted.claim.job));
  }
}

// Whichever of the holdings was granted last had to fit beside all the others, under the maximum of that moment.
void Checker::check_believed(const std::string& token) const {
  int64_t total = 0;
  Millis since{};
  const auto count = [&](int64_t amount, Millis granted_from) {
    total += amount;
    since = std::max(since, granted_from);
  };
  for (const Attempt* attempt : live_attempts()) {
    if (attempt->first_tokens.contains(token)) count(attempt->first_tokens.at(token), attempt->offered_at);
    for (const auto& [key, taken] : attempt->taken) {
      if (taken.token == token) count(taken.amount, taken.asked_at);
    }
  }
  int64_t maximum = 0;
  for (auto grant = grants_.rbegin(); grant != grants_.rend() && grant->first >= since; ++grant)
    maximum = std::max(maximum, grant->second->maximum({token}).value_or(total));
  demand(total <= maximum, "overrun: live processes believe that they hold {} of {}, whose maximum was {}", total,
         token, maximum);
}

void Checker::check_room(const std::string& machine, const Attempt& started) const {
  Tres held;
  std::map<std::string, int64_t> types;
  std::map<std::string, Amount> devices;
  for (const Attempt* attempt : live_attempts()) {
    demand(attempt == &started || attempt->submission != started.submission || attempt->claim.job != started.claim.job,
           "overlap: two attempts of {} are alive", to_string(started.claim.job));
    if (!attempt->alive_on.contains(machine)) continue;
    const ClaimPart& part = *part_on(attempt->claim, machine);
    add_to(held, part.resources);
    for (const Device& device : part.devices) {
      types[device.type] += devices.contains(device.id) ? 0 : 1;
      devices[device.id] += part_of_each_gpu(part);
      demand(devices[device.id] <= Amount::whole(1), "overrun: jobs hold more than all of GPU {} of {}", device.id,
             machine);
      demand(types[device.type] <= site_machine(machine).gpus(device.type), "overrun: jobs hold more {}s than {} has",
             device.type, machine);
    }
  }
  demand(held["cpu"].floor() <= kCpusOfAMachine && held["mem"].floor() <= kMibOfAMachine,
         "overrun: live processes hold {} CPUs and {} MiB of {}", held["cpu"].floor(), held["mem"].floor(), machine);
}

const Submission& Checker::on_spawn(const std::string& machine, const Claim& claim) {
  const std::string name = fmt::format("{}#{}", claim.submitter, to_string(claim.job));
  timeline_.note("{} spawns {}, attempt {}, claim {:x}", machine, name, claim.attempt, static_cast<uint64_t>(claim.id));
  Attempt& attempt = attempts_.at(claim.id);
  const bool is_first_part = attempt.ran_on.empty();
  demand(attempt.submission && attempt.claim.job == claim.job && attempt.claim.parts == claim.parts,
         "{} was started on a claim that its queue had not committed", name);
  demand(attempt.ran_on.insert(machine).second, "one claim of {} was started twice on {}", name, machine);
  demand(!attempt.reported_over, "{} was started after its queue had been told that the attempt was over", name);
  const Submission& asked = submissions[attempt.submission.value()];
  if (is_first_part) {
    JobRecord& record = job_of(attempt);
    const bool may_run_again = asked.meddled_with || (record.interrupted && (!gentle || record.had_several_parts));
    demand(record.starts++ == 0 || may_run_again, "{} ran again with no requeue, preemption or lost machine", name);
    record.interrupted = false;
    record.had_several_parts = claim.parts.size() > 1;
  }
  attempt.alive_on.insert(machine);
  live_.insert(claim.id);
  check_room(machine, attempt);
  for (const Attempt* later : live_attempts()) {
    if (later->offered >= attempt.offered) check_limits(*later);
  }
  for (const auto& entry : attempt.first_tokens) check_believed(entry.first);
  return asked;
}

void Checker::on_amended(const Claim& claim) {
  Attempt& attempt = attempts_.at(claim.id);
  const std::optional<Seconds> limit = claim.facts.time_limit;
  const std::optional<Seconds> before = std::exchange(attempt.claim.facts.time_limit, limit);
  demand(!before || (limit && limit <= before) || submissions[attempt.submission.value()].admin_set_time,
         "the time limit of the running job {} was raised, and not by an admin", to_string(claim.job));
  attempt.share = share_of(claim);
}

void Checker::on_gone(const std::string& machine, ClaimId claim, const Outcome& outcome) {
  Attempt& attempt = attempts_.at(claim);
  timeline_.note("{} has no process left of claim {:x}: cause {}", machine, static_cast<uint64_t>(claim),
                 static_cast<int>(outcome.cause));
  attempt.alive_on.erase(machine);
  seat_time.on_gone(machine, claim);
  if (attempt.alive_on.empty()) live_.erase(claim);
  JobRecord& record = job_of(attempt);
  if (outcome.cause == EndCause::exited || outcome.cause == EndCause::time_limit) {
    const bool exited = outcome.cause == EndCause::exited;
    record.ends.insert(!exited ? "TIMEOUT" : outcome.exit_code == 0 ? "COMPLETED" : "FAILED");
    return;
  }
  demand(!gentle || submissions[attempt.submission.value()].meddled_with || attempt.claim.parts.size() > 1,
         "job {} was stopped though no fault outlasted its lease: {}", to_string(attempt.claim.job), outcome.detail);
  record.interrupted = true;
}

void Checker::on_end_reported(ClaimId claim, const Outcome& outcome) {
  Attempt& attempt = attempts_.at(claim);
  demand(attempt.alive_on.empty(), "job {} was reported over while a process of it is alive",
         to_string(attempt.claim.job));
  seat_time.on_end_reported(claim);
  if (!std::exchange(attempt.reported_over, true)) ++endings[outcome.cause];
  if (outcome.cause == EndCause::exited || outcome.cause == EndCause::time_limit) job_of(attempt).reported = true;
  if (outcome.cause == EndCause::launch_failed) job_of(attempt).blamed = true;
  // What a job comes to on its first machine does not count if it failed for want of another.
  const bool set_back = attempt.claim.parts.size() > 1 &&
                        (outcome.cause == EndCause::evicted || outcome.cause == EndCause::launch_failed);
  if (set_back || outcome.cause == EndCause::machine_lost) on_results_lost({claim});
}

void Checker::on_results_lost(const std::vector<ClaimId>& claims) {
  for (const ClaimId claim : claims) {
    const Attempt& attempt = attempts_.at(claim);
    if (!attempt.ran_on.empty()) job_of(attempt).interrupted = true;
  }
}

void Checker::on_tokens_taken(ClaimId claim, uint64_t key, TakenTokens tokens) {
  check_believed(attempts_.at(claim).taken.emplace(key, std::move(tokens)).first->second.token);
}

void Checker::on_first_tokens_given_back(ClaimId claim, const std::string& token, int64_t amount) {
  std::map<std::string, int64_t>& tokens = attempts_.at(claim).first_tokens;
  if ((tokens.at(token) -= amount) == 0) tokens.erase(token);
}

void Checker::on_acknowledged(size_t submission, int64_t cluster) {
  timeline_.note("submission {} is acknowledged as {}#{}", submission, submissions[submission].submitter, cluster);
  for (size_t other = 0; other < submissions.size(); ++other) {
    if (other != submission && submissions[other].cluster == cluster)
      throw Violation(fmt::format("submissions {} and {} both have the id {}", other, submission, cluster));
  }
  submissions[submission].cluster = cluster;
  // Only jobs that are surely still in a queue are counted.
  int64_t queued = 0;
  for (size_t at = 0; at < submissions.size(); ++at) {
    const Submission& asked = submissions[at];
    if (!asked.cluster || asked.qos != "capped" || asked.meddled_with) continue;
    for (const JobRecord& job : submissions.jobs(at)) queued += job.ends.empty() ? 1 : 0;
  }
  demand(queued <= most_queued, "overrun: {} jobs are queued under MaxSubmitJobs={}", queued, most_queued);
}

void Checker::on_usage(const std::string& submitter, const UsageRecord& record) {
  usage_[{submitter, record.serial}] = std::max(Millis{0}, record.ended - record.started);
  seat_time.on_usage(record);
}

double Checker::used_seconds() const {
  Millis total{};
  for (const auto& [serial, length] : usage_) total += length;
  return static_cast<double>(total.count()) / 1000;
}

size_t Checker::live_processes() const {
  size_t count = 0;
  for (const ClaimId id : live_) count += attempts_.at(id).alive_on.size();
  return count;
}

size_t Checker::live_on(const std::string& machine) const {
  return std::count_if(live_.begin(), live_.end(),
                       [&](ClaimId id) { return attempts_.at(id).alive_on.contains(machine); });
}

std::vector<const Checker::Attempt*> Checker::live_attempts() const {
  std::vector<const Attempt*> attempts;
  attempts.reserve(live_.size());
  for (const ClaimId id : live_) attempts.push_back(&attempts_.at(id));
  return attempts;
}

}  // namespace allot::faults
