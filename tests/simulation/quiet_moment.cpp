#include "tests/simulation/quiet_moment.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_state.h"
#include "schema/resources/amount.h"

namespace allot::faults {
namespace {

std::string lack_in_words(const Terms& terms) {
  return terms.tasks > 0 ? fmt::format("room between them for its {} tasks", terms.tasks) : "free for it";
}

}  // namespace

void QuietMoment::Obstacles::block(Truth truth) {
  truths.push_back(std::move(truth));
  blocked = true;
}

QuietMoment::QuietMoment(const Checker& checker, const Policy& policy, WallTime now, std::set<std::string> drained,
                         std::vector<ListedJob> queued)
    : checker_(checker), limits_(policy), now_(now), drained_(std::move(drained)), queued_(std::move(queued)) {
  for (const Checker::Attempt* attempt : checker.live_attempts())
    limits_.add(held_, checker.submissions[attempt->submission.value()], attempt->share);
  // No run lasts as long as the default wait for an earmark, but a job that is owed its share need not wait.
  const bool only_shares_earmark = policy.settings.earmark.after >= Seconds{600};
  for (const ListedJob& job : queued_) {
    if (job.status != JobStatus::idle || job.reason.starts_with("Dependency")) continue;
    for (const Terms& asked : terms_of(job)) {
      for (const Terms& terms : alternatives_of(asked)) {
        const auto is_wide_in_a_share = [&](const auto& token) {
          return token.second > 1 && policy.settings.tokens.shares.contains(token.first);
        };
        if (only_shares_earmark && std::ranges::none_of(terms.tokens, is_wide_in_a_share)) continue;
        const auto contends = [&](const std::string& name) {
          return obstacles(job, terms, site_partition(name)).contends;
        };
        // One that only another's earmark stops may have an earmark on a token of its own.
        if (job.reason == "Priority" || std::ranges::any_of(terms.partitions, contends))
          contenders_.emplace_back(&job, terms);
      }
    }
  }
}

std::vector<Terms> QuietMoment::terms_of(const ListedJob& job) const {
  std::vector<Terms> possible = checker_.submissions.possible_terms(job.submission.value(), job.id.proc);
  for (size_t at = job.avoided.empty() ? 0 : possible.size(); at-- > 0;) {
    Terms terms = possible[at];
    terms.avoided = job.avoided;
    possible.push_back(std::move(terms));
  }
  return possible;
}

bool QuietMoment::has_room(const SiteMachine& machine, const Due& due, const Gpus& gpus) const {
  int64_t cpus = due.cpus;
  int64_t mib = due.mib;
  std::map<std::string, Amount> used;
  for (const Checker::Attempt* attempt : checker_.live_attempts()) {
    const ClaimPart* part = part_on(attempt->claim, machine.name);
    if (part == nullptr) continue;
    cpus += amount_of(part->resources, "cpu").floor();
    mib += amount_of(part->resources, "mem").floor();
    for (const Device& device : part->devices) {
      if (gpus.type.empty() || device.type == gpus.type) used[device.id] += part_of_each_gpu(*part);
    }
  }
  const int64_t devices = gpus.count + std::ranges::count_if(used, [&](const auto& entry) {
                            return entry.second + gpus.of_each() > Amount::whole(1);
                          });
  return cpus <= kCpusOfAMachine && mib <= kMibOfAMachine && devices <= machine.gpus(gpus.type);
}

void QuietMoment::add_limits(Obstacles& found, const Submission& asked, const Terms& terms, const Due& due) const {
  // The most that it could be given, since the machine decides the type.
  const int64_t a100s = due.exclusive ? kA100sOfAUser : terms.gpus.type == "v100" ? 0 : terms.gpus.count;
  Counts wanted;
  limits_.add(wanted, asked, {std::max(due.cpus * terms.machines, terms.tasks), a100s * terms.machines, terms.tokens});
  for (const auto& [counter, amount] : wanted) {
    const std::optional<int64_t> maximum = limits_.maximum(counter);
    const auto held = held_.find(counter);
    if (!maximum || amount + (held == held_.end() ? 0 : held->second) <= *maximum) continue;
    if (terms.tokens.contains(counter.limit)) {
      found.block({"Licenses"});
      found.contends = true;
    } else {
      found.block({"", {counter.limit, counter.home, counter.user, fmt::format("of {} in use", *maximum)}});
    }
  }
}

void QuietMoment::add_machines(Obstacles& found, const Terms& terms, const SitePartition& partition) const {
  const Due due = due_in(partition, terms);
  int64_t suitable = 0;
  int64_t open = 0;
  int64_t free = 0;
  for (const SiteMachine& machine : kMachines) {
    if (!partition.has(machine.name) || machine.gpus(terms.gpus.type) < terms.gpus.count) continue;
    if ((!terms.machine.empty() && terms.machine != machine.name) || contains(terms.avoided, machine.name)) continue;
    if (!terms.reservation.empty() && !limits_.has_machine(terms.reservation, machine.name)) continue;
    ++suitable;
    if (drained_.contains(std::string(machine.name))) continue;
    ++open;
    if (limits_.is_reserved_against(machine.name, terms.reservation, due.time_limit, now_)) {
      found.truths.push_back({"ReqNodeNotAvail", {"keeps the machines that suit it"}});
    } else if (terms.tasks == 0) {
      free += has_room(machine, due, terms.gpus) ? 1 : 0;
    } else {
      for (Terms here = terms; here.cpus <= terms.tasks && has_room(machine, due_in(partition, here), {}); ++here.cpus)
        ++free;
    }
  }
  // A job must not avoid the only machines that suit it, though it may wait for others that are drained.
  if (suitable < terms.machines && !terms.avoided.empty()) {
    found.blocked = true;
    return;
  }
  if (suitable < terms.machines) return found.block({"BadConstraints"});
  if (open < terms.machines) return found.block({"ReqNodeNotAvail", {"drained or away"}});
  if (free >= std::max(terms.machines, terms.tasks)) return;
  found.block({"Resources", {lack_in_words(terms)}});
  found.contends = true;
}

QuietMoment::Obstacles QuietMoment::obstacles(const ListedJob& job, const Terms& terms,
                                              const SitePartition& partition) const {
  Obstacles found;
  const Due due = due_in(partition, terms);
  if (partition.max_time && due.time_limit > partition.max_time) found.block({"PartitionTimeLimit"});
  if (!terms.reservation.empty() && !limits_.is_open(terms.reservation, now_))
    found.block({"Reservation", {"its reservation " + terms.reservation}});
  add_limits(found, checker_.submissions[job.submission.value()], terms, due);
  add_machines(found, terms, partition);
  return found;
}

// The checker does not follow the order of jobs, so any other that lacks room or a token may have an earmark.
void QuietMoment::add_earmarks(Obstacles& found, const ListedJob& job, const Terms& terms) const {
  for (const auto& [rival, wanted] : contenders_) {
    if (rival == &job) continue;
    found.block({"Priority"});
    found.block({"Resources", {lack_in_words(terms)}});
    for (const auto& [token, amount] : wanted.tokens) {
      if (terms.tokens.contains(token)) found.block({"Licenses"});
    }
  }
}

bool QuietMoment::is_unmet(const Dependency& dependency) const {
  return std::ranges::any_of(queued_, [&](const ListedJob& target) {
    return target.submission == dependency.submission &&
           (dependency.kind != "after" || target.status != JobStatus::running);
  });
}

bool QuietMoment::is_true(const ListedJob& job, const Terms& terms) const {
  if (job.reason == "Dependency") return terms.dependency && is_unmet(*terms.dependency);
  if (job.reason == "DependencyNeverSatisfied")
    return terms.dependency && checker_.submissions.may_have_failed(*terms.dependency);
  const auto is_given = [&](const Truth& truth) {
    const auto is_said = [&](const std::string& words) { return job.sentence.find(words) != std::string::npos; };
    return (truth.reason.empty() || truth.reason == job.reason) && std::ranges::all_of(truth.words, is_said);
  };
  // Something must stop it in each of its partitions with each of its choices of tokens, and the reason must hold in
  // one.
  bool holds = false;
  for (const Terms& choice : alternatives_of(terms)) {
    for (const std::string& partition : terms.partitions) {
      Obstacles found = obstacles(job, choice, site_partition(partition));
      add_earmarks(found, job, choice);
      if (!found.blocked) return false;
      holds = holds || std::ranges::any_of(found.truths, is_given);
    }
  }
  return holds;
}

std::set<std::string> QuietMoment::falsehoods() const {
  std::set<std::string> found;
  for (const ListedJob& job : queued_) {
    const Submission& asked = checker_.submissions[job.submission.value()];
    const std::string name = fmt::format("job {}#{}", asked.submitter, to_string(job.id));
    const bool may_be_held =
        asked.meddled_with || checker_.submissions.jobs(job.submission.value()).at(job.id.proc).blamed;
    if (job.status == JobStatus::held && !may_be_held) found.insert(name + " is held, and has done nothing wrong");
    if (job.status != JobStatus::idle) continue;
    if (std::ranges::any_of(terms_of(job), [&](const Terms& terms) { return is_true(job, terms); })) continue;
    found.insert(fmt::format("{} waits with a reason that is not true: {}, \"{}\"", name, job.reason, job.sentence));
  }
  for (const Checker::Attempt* attempt : checker_.live_attempts()) {
    const Claim& claim = attempt->claim;
    const size_t submission = attempt->submission.value();
    if (attempt->share.tokens != attempt->believed_tokens())
      found.insert(fmt::format("job {} is charged {}, which it does not believe", to_string(claim.job),
                               attempt->share.tokens.empty() ? "no token" : "tokens"));
    const auto is_due = [&](const Terms& terms) {
      return due_in(site_partition(claim.facts.partition), terms).time_limit == claim.facts.time_limit;
    };
    if (std::ranges::any_of(checker_.submissions.possible_terms(submission, claim.job.proc), is_due)) continue;
    found.insert(fmt::format("job {}#{} runs under a time limit that is not its own",
                             checker_.submissions[submission].submitter, to_string(claim.job)));
  }
  return found;
}

}  // namespace allot::faults
