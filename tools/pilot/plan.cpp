#include "tools/pilot/plan.h"

#include <algorithm>

#include <fmt/format.h>

#include "schema/base/units.h"

namespace allot::tools {
namespace {

constexpr Seconds kLongestPilotBackOff = std::chrono::minutes(30);
constexpr int kPollsOfPatience = 20;

void observe_pilots(PilotBook& book, const PilotLook& look) {
  const bool work_is_moving = look.waiting_jobs == 0 || look.waiting_jobs < book.waiting_jobs;
  book.waiting_jobs = look.waiting_jobs;
  for (Pilot& pilot : book.pilots) {
    if (const auto job = look.queue.find(pilot.name); job != look.queue.end()) pilot.job = job->second.id;
    const auto machine = look.machines.find(pilot.name);
    const bool listed = machine != look.machines.end();
    pilot.joined = pilot.joined || listed;
    // A pilot may come, do the work and go between two looks.
    const bool was_there = listed || !look.queue.contains(pilot.name);
    if (pilot.useful || !((listed && machine->second.jobs > 0) || (was_there && work_is_moving))) continue;
    pilot.useful = true;
    book.failures = 0;
    book.not_before = {};
    book.problem.clear();
  }
}

// Whatever the cluster's listing says.
bool is_alive(const Pilot& pilot, const PilotLook& look) {
  const auto machine = look.machines.find(pilot.name);
  return machine != look.machines.end() && machine->second.responding;
}

void note_delays(const PilotSite& site, PilotBook& book, const PilotLook& look, WallTime now) {
  book.delay.clear();
  for (Pilot& pilot : book.pilots) {
    const auto found = look.queue.find(pilot.name);
    if (found == look.queue.end()) book.delay = fmt::format("the cluster does not list {}, which is alive", pilot.name);
    if (found == look.queue.end() || found->second.state != ClusterJob::State::queued || pilot.cancelled) continue;
    const ClusterJob& job = found->second;
    const WallTime since = pilot.queued_since.value_or(now);
    pilot.queued_since = since;
    if (job.blocked) {
      book.delay = fmt::format("the cluster does not start {} (job {}): {}", pilot.name, job.id, job.reason);
    } else if (book.delay.empty() && now - since >= site.poll * kPollsOfPatience) {
      book.delay = fmt::format("{} (job {}) has waited in the cluster since {}{}{}", pilot.name, job.id,
                               format_timestamp(since), job.reason.empty() ? "" : ": ", job.reason);
    }
  }
}

void close_ended_pilots(const PilotSite& site, PilotBook& book, const PilotLook& look, WallTime now,
                        PilotSteps& steps) {
  std::vector<Pilot> left;
  std::string problem;
  for (Pilot& pilot : book.pilots) {
    const auto job = look.queue.find(pilot.name);
    if (job == look.queue.end() && is_alive(pilot, look)) {
      left.push_back(std::move(pilot));
      continue;
    }
    if (job == look.queue.end()) {
      if (!pilot.useful && !pilot.cancelled) {
        problem = pilot.name + (pilot.joined ? " ran none of the jobs that wait" : " ended without joining");
      }
      steps.ended.push_back(std::move(pilot));
      continue;
    }
    const bool held = job->second.state == ClusterJob::State::held;
    const bool needless = look.waiting_jobs == 0 && job->second.state == ClusterJob::State::queued;
    if (held && !pilot.cancelled) problem = fmt::format("the cluster held {} (job {})", pilot.name, pilot.job);
    if (held || needless) {
      pilot.cancelled = true;
      steps.cancel.push_back(job->second);
    }
    left.push_back(std::move(pilot));
  }
  book.pilots = std::move(left);
  if (!problem.empty()) note_pilot_failure(site, book, problem, now);
}

int64_t pilots_to_submit(const PilotSite& site, const PilotBook& book, const PilotLook& look) {
  int64_t working = 0;
  int64_t coming = 0;
  for (const Pilot& pilot : book.pilots) {
    const auto machine = look.machines.find(pilot.name);
    if (machine != look.machines.end() && machine->second.responding) {
      // It has room and takes nothing, so another would do no better.
      if (machine->second.jobs == 0) return 0;
      ++working;
    } else if (!pilot.joined && !pilot.cancelled) {
      ++coming;
    }
  }
  const int64_t wanted = std::min(look.pilots_worth, std::max<int64_t>(working, 1)) - coming;
  return std::max<int64_t>(0, std::min<int64_t>(wanted, site.most - std::ssize(book.pilots)));
}

}  // namespace

PilotSteps plan_pilots(const PilotSite& site, PilotBook& book, const PilotLook& look, WallTime now) {
  PilotSteps steps;
  observe_pilots(book, look);
  close_ended_pilots(site, book, look, now, steps);
  note_delays(site, book, look, now);
  // The cluster's word that a job is over does not prove its processes dead, so a lost pilot's jobs wait for its lease.
  for (const auto& [name, machine] : look.machines) {
    if (!machine.responding && machine.jobs == 0 && !look.queue.contains(name)) steps.forget.push_back(name);
  }
  if (now >= book.not_before) steps.submit = pilots_to_submit(site, book, look);
  return steps;
}

void note_pilot_failure(const PilotSite& site, PilotBook& book, std::string problem, WallTime now) {
  ++book.failures;
  book.problem = std::move(problem);
  book.not_before =
      now + std::min(site.poll * (int64_t{1} << std::min<int64_t>(book.failures, 16)), kLongestPilotBackOff);
}

std::string pilot_prefix(const PilotSite& site) {
  return fmt::format("{}-{}-", site.name, site.tag);
}

}  // namespace allot::tools
