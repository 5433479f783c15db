#include "tests/simulation/checker.h"

#include <algorithm>

#include "schema/job_id.h"

namespace allot::faults {
namespace {

template <class... Args>
void demand(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw Violation(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace

void Checker::on_offer(ClaimId claim, const Policy& policy) {
  if (std::exchange(policy_version_, policy.version) != policy.version) {
    Maximums read;
    for (const auto& [token, limit] : policy.settings.tokens.limits)
      read.by_counter["token " + token] = limit.maximum.floor();
    for (const auto& [name, qos] : policy.accounts.qos) {
      for (const StoredLimit& limit : qos.limits)
        read.by_counter[fmt::format("{} of {}", limit.name, name)] = limit.maximum.floor();
    }
    for (const auto& [name, account] : policy.accounts.accounts) {
      read.parents[name] = account.parent;
      for (const StoredLimit& limit : account.association.limits) {
        read.by_counter[fmt::format("{} of {}", limit.name, name)] = limit.maximum.floor();
      }
    }
    maximums_ = std::make_shared<Maximums>(std::move(read));
  }
  const Attempt offered{static_cast<int64_t>(attempts_.size()), maximums_};
  demand(attempts_.emplace(claim, offered).second, "claim {:x} was offered twice", static_cast<uint64_t>(claim));
}

// By counter. What follows a '/' sets counters apart that have one maximum.
std::map<std::string, int64_t> Checker::holdings(const Attempt& attempt, const Maximums& maximums) const {
  const Submission& asked = submissions.at(*attempt.submission);
  std::map<std::string, int64_t> held;
  for (const auto& [token, amount] : asked.tokens) {
    if (!attempt.released.contains(token)) held["token " + token] = amount;
  }
  held[fmt::format("MaxJobsPerUser of {}/{}", asked.qos, asked.user)] = 1;
  for (std::string account = asked.account; !account.empty(); account = maximums.parents.at(account)) {
    held["GrpTRES of " + account] = asked.cpus * asked.machines;
  }
  return held;
}

// A claim that was offered before another, and is alive now, had to be counted when that other was granted.
void Checker::check_limits() const {
  for (const ClaimId id : live_) {
    const Attempt& granted = attempts_.at(id);
    std::map<std::string, int64_t> totals;
    for (const ClaimId other : live_) {
      if (attempts_.at(other).offered > granted.offered) continue;
      for (const auto& [counter, amount] : holdings(attempts_.at(other), *granted.maximums)) totals[counter] += amount;
    }
    for (const auto& [counter, amount] : holdings(granted, *granted.maximums)) {
      const auto maximum = granted.maximums->by_counter.find(counter.substr(0, counter.find('/')));
      if (maximum == granted.maximums->by_counter.end()) continue;
      demand(totals[counter] <= maximum->second,
             "overrun: live processes hold {} of {}, whose maximum was {} when job {} was granted", totals[counter],
             counter, maximum->second, to_string(granted.job));
    }
  }
}

const Submission& Checker::on_spawn(const std::string& machine, const StartClaim& start) {
  const ClaimId id = start.claim.id;
  const std::string name = fmt::format("{}#{}", start.claim.submitter, to_string(start.claim.job));
  timeline_.note("{} spawns {}, attempt {}, claim {:x}", machine, name, start.claim.attempt, static_cast<uint64_t>(id));
  Attempt& attempt = attempts_.at(id);
  const bool is_first_part = attempt.ran_on.empty();
  attempt.submission = std::stoul(start.launch.arguments.at(0));
  attempt.job = start.claim.job;
  demand(attempt.ran_on.insert(machine).second, "one claim of {} was started twice on {}", name, machine);
  demand(!attempt.reported_over, "{} was started after its queue had been told that the attempt was over", name);
  const Submission& asked = submissions.at(*attempt.submission);

  int64_t cpus = asked.cpus;
  for (const ClaimId other_id : live_) {
    const Attempt& other = attempts_.at(other_id);
    if (other.alive_on.contains(machine)) cpus += submissions.at(*other.submission).cpus;
    demand(other_id == id || other.submission != attempt.submission || other.job.proc != attempt.job.proc,
           "overlap: two attempts of {} are alive", name);
  }
  demand(cpus <= kCpusOfAMachine, "overrun: live processes hold {} CPUs of {}", cpus, machine);
  if (is_first_part) {
    JobRecord& record = job(*attempt.submission, attempt.job.proc);
    const bool may_run_again = asked.meddled_with || (record.interrupted && (!gentle || asked.machines > 1));
    demand(record.starts++ == 0 || may_run_again, "{} ran again with no requeue, preemption or lost machine", name);
    record.interrupted = false;
  }
  attempt.alive_on.insert(machine);
  live_.insert(id);
  check_limits();
  return asked;
}

void Checker::on_gone(const std::string& machine, ClaimId claim, const Outcome& outcome) {
  Attempt& attempt = attempts_.at(claim);
  timeline_.note("{} has no process left of claim {:x}: cause {}", machine, static_cast<uint64_t>(claim),
                 static_cast<int>(outcome.cause));
  attempt.alive_on.erase(machine);
  if (attempt.alive_on.empty()) live_.erase(claim);
  const Submission& asked = submissions.at(*attempt.submission);
  JobRecord& record = job(*attempt.submission, attempt.job.proc);
  if (outcome.cause == EndCause::exited) {
    record.finished = true;
    return;
  }
  demand(!gentle || asked.meddled_with || asked.machines > 1,
         "job {} was stopped though no fault outlasted its lease: {}", to_string(attempt.job), outcome.detail);
  record.interrupted = true;
}

void Checker::on_end_reported(ClaimId claim, const Outcome& outcome) {
  Attempt& attempt = attempts_.at(claim);
  demand(attempt.alive_on.empty(), "job {} was reported over while a process of it is alive", to_string(attempt.job));
  if (!std::exchange(attempt.reported_over, true)) ++endings[outcome.cause];
  if (outcome.cause == EndCause::machine_lost) on_results_lost({claim});
}

void Checker::on_results_lost(const std::vector<ClaimId>& claims) {
  for (const ClaimId claim : claims) {
    const Attempt& attempt = attempts_.at(claim);
    if (attempt.submission) job(*attempt.submission, attempt.job.proc).interrupted = true;
  }
}

void Checker::on_token_released(ClaimId claim, const std::string& token) {
  attempts_.at(claim).released.insert(token);
}

void Checker::on_acknowledged(size_t submission, int64_t cluster) {
  timeline_.note("submission {} is acknowledged as {}#{}", submission, submissions.at(submission).submitter, cluster);
  submissions.at(submission).cluster = cluster;
  // Only jobs that are surely still in a queue are counted.
  int64_t queued = 0;
  for (size_t at = 0; at < submissions.size(); ++at) {
    const Submission& asked = submissions[at];
    if (!asked.cluster || asked.qos != "capped" || asked.meddled_with) continue;
    for (int64_t proc = 0; proc < asked.count; ++proc) queued += job(at, proc).finished ? 0 : 1;
  }
  demand(queued <= most_queued, "overrun: {} jobs are queued under MaxSubmitJobs={}", queued, most_queued);
}

void Checker::on_usage(const std::string& submitter, const UsageRecord& record) {
  usage_[{submitter, record.serial}] = std::max(Millis{0}, record.ended - record.started);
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

std::vector<Checker::Running> Checker::running_jobs() const {
  std::vector<Running> jobs;
  jobs.reserve(live_.size());
  for (const ClaimId id : live_) jobs.push_back({*attempts_.at(id).submission, attempts_.at(id).job, id});
  return jobs;
}

int Checker::starts(size_t submission) const {
  int total = 0;
  for (const auto& [key, record] : jobs_) total += key.first == submission ? record.starts : 0;
  return total;
}

}  // namespace allot::faults
