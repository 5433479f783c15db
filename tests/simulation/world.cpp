#include "tests/simulation/world.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "schema/base/text.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_state.h"
#include "schema/proto/pool_calls.h"
#include "schema/wire/answer.h"

namespace allot::faults {
namespace {

constexpr int kMostRounds = 400;

Submit as_call(const Submission& asked, size_t index) {
  AdText ad = as_attributes(asked.terms);
  std::erase_if(ad, [](const auto& entry) { return entry.second == "undefined"; });
  const auto set = [&](attr::Name name, const std::string& text) { ad[std::string(name)] = '"' + text + '"'; };
  set(attr::kDialect, "native");
  set(attr::kCmd, "/bin/job");
  set(attr::kIwd, "/work");
  set(attr::kArguments, std::to_string(index));
  set(attr::kAccount, asked.account);
  set(attr::kQos, asked.qos);
  return {fmt::format("key-{}", index), {0, std::move(ad), {{{0, asked.count, 1}}}}};
}

// Without its quotes, and empty if it is not set.
std::string attribute(const ClusterJobs& cluster, const JobBlock& block, attr::Name name) {
  for (const AdText* ad : {&block.ad, &cluster.ad}) {
    const auto found = ad->find(name);
    if (found == ad->end()) continue;
    const std::string& text = found->second;
    return text.starts_with('"') ? text.substr(1, text.size() - 2) : text == "undefined" ? "" : text;
  }
  return "";
}

Call list_call(bool ended) {
  return make_call(ListJobs{.queued = !ended, .ended = ended});
}

bool says_never(const ListedJob& job) {
  return job.status == JobStatus::idle &&
         (job.reason == "DependencyNeverSatisfied" || job.reason == "PartitionTimeLimit" ||
          job.reason == "BadConstraints" || job.sentence.ends_with("has ended"));
}

}  // namespace

World::World(uint64_t seed, const Site& site)
    : timeline(seed), negotiator(timeline, checker, settings_of(site), site_accounts(settings_of(site))) {
  for (const char* name : {"s1", "s2"})
    submitters.push_back(std::make_unique<SubmitHost>(timeline, name, negotiator, checker));
  for (const char* name : {"n1", "n2", "n3"})
    agents.push_back(std::make_unique<AgentHost>(timeline, name, negotiator, checker));
  negotiator.power_off = [this](const std::string& name) { return power_off(agent(name)); };
  if (!site.clocks_drift) std::ranges::for_each(hosts(), &Host::stop_drifting);
  heal();
  timeline.run_for(Seconds{1});
}

std::vector<Host*> World::hosts() {
  std::vector<Host*> all{&negotiator};
  for (const auto& queue : submitters) all.push_back(queue.get());
  for (const auto& machine : agents) all.push_back(machine.get());
  return all;
}

size_t World::submit(Submission submission) {
  const size_t index = checker.submissions.add(std::move(submission));
  const Submit call = as_call(checker.submissions[index], index);
  std::string words;
  for (const auto& [name, value] : call.jobs.ad) words += fmt::format(" {}={}", name, value);
  timeline.note("submission {} is {} jobs of {}:{}", index, checker.submissions[index].count,
                checker.submissions[index].user, words);
  try_submit(index);
  return index;
}

void World::try_submit(size_t index) {
  const Submission& asked = checker.submissions[index];
  submitter(asked.submitter)
      .call(asked.user, make_call(as_call(asked, index)), [this, index](const std::vector<Answer>& answers) {
        if (answers.empty()) return timeline.after(Millis{300}, [this, index] { try_submit(index); });
        const Result<Submitted> submitted = read_answer<Submitted>(answers.front());
        if (submitted) return checker.on_acknowledged(index, submitted->cluster);
        timeline.note("submission {} is refused: {}", index, submitted.error().message);
        // Its reservation may have ended, or be news to this queue.
        if (!submitted.error().retry_may_help && checker.submissions[index].terms.reservation.empty())
          throw Violation("a good submission was refused: " + submitted.error().message);
        checker.submissions[index].refused = true;
      });
}

void World::act(size_t submission, ActOnJobs request) {
  Submission& asked = checker.submissions[submission];
  if (!asked.cluster) return;
  timeline.note("submission {} gets action {}", submission, static_cast<int>(request.action));
  asked.meddled_with = true;
  if (request.action == JobAction::remove) asked.may_be_removed = true;
  if (request.filter.ids.empty()) request.filter.ids.push_back({*asked.cluster});
  submitter(asked.submitter).call(asked.user, make_call(request), [](const std::vector<Answer>&) {});
}

void World::edit_jobs(size_t submission, JobEdit edit) {
  Submission& asked = checker.submissions[submission];
  if (!asked.cluster || asked.unanswered_edit) return;
  Terms terms{.or_else = asked.terms.or_else};
  edit.change(terms);
  const std::string name(edit.attribute);
  const std::string user = edit.by_admin ? "root" : asked.user;
  ActOnJobs request{.filter = {{{*asked.cluster}}}, .action = JobAction::edit};
  request.edits[name] = as_attributes(terms).at(name);
  if (edit.proc) request.filter.ids.front().procs = {{*edit.proc, 1, 1}};
  timeline.note("{} sets {} = {} on {}#{}.{}", user, name, request.edits[name], asked.submitter, *asked.cluster,
                edit.proc ? std::to_string(*edit.proc) : "*");
  if (edit.by_admin && edit.attribute == attr::kTimeLimit) asked.admin_set_time = true;
  asked.unanswered_edit = std::move(edit);
  submitter(asked.submitter).call(user, make_call(request), [this, submission](const std::vector<Answer>& answers) {
    if (answers.empty()) return checker.submissions.on_edit_answered(submission, EditFate::unknown);
    const Result<Acted> acted = read_answer<Acted>(answers.front());
    timeline.note("the edit of submission {} {}", submission,
                  acted ? fmt::format("changed {}", acted->changed) : "is refused: " + acted.error().message);
    const EditFate fate = !acted || acted->changed == 0 ? EditFate::refused
                          : acted->wrong_state == 0     ? EditFate::applied
                                                        : EditFate::unknown;
    edits_applied += fate == EditFate::applied ? 1 : 0;
    checker.submissions.on_edit_answered(submission, fate);
  });
}

void World::edit(Entity entity, const std::string& name, const std::string& setting) {
  edit(EditVerb::modify, entity, name, {setting});
}

void World::edit(EditVerb verb, Entity entity, const std::string& name, const std::vector<std::string>& settings) {
  timeline.note("the admin does {} to {}: {}", static_cast<int>(verb), name, join(settings, " "));
  negotiator.call(make_call(EditAccounts{{{verb, entity, Dialect::slurm, {name}, {}, settings}}}));
}

std::vector<ListedJob> World::read_listing(const SubmitHost& queue, const std::vector<Answer>& answers) const {
  std::map<int64_t, size_t> by_cluster;
  for (size_t index = 0; index < checker.submissions.size(); ++index) {
    const Submission& asked = checker.submissions[index];
    if (asked.cluster && asked.submitter == queue.name()) by_cluster[*asked.cluster] = index;
  }
  std::vector<ListedJob> jobs;
  for (const Answer& answer : answers) {
    const JobList list = read_answer<JobList>(answer).value();
    for (const ClusterJobs& cluster : list.clusters) {
      for (const JobBlock& block : cluster.blocks) {
        const auto text = [&](attr::Name name) { return attribute(cluster, block, name); };
        ListedJob job{.status = static_cast<JobStatus>(std::stoi(text(attr::kJobStatus))),
                      .reason = text(attr::kSlurmReason),
                      .sentence = text(attr::kLastRejMatchReason),
                      .end_state = text(attr::kEndState),
                      .avoided = split_list(text(attr::kAvoidedNodes))};
        if (by_cluster.contains(cluster.cluster)) job.submission = by_cluster[cluster.cluster];
        for (int64_t at = 0; at < block.procs.count; ++at) {
          job.id = {cluster.cluster, block.procs.first + at * block.procs.step};
          jobs.push_back(job);
        }
      }
    }
  }
  return jobs;
}

void World::check_reasons(SubmitHost& queue) {
  queue.call("root", list_call(false), [this, &queue](const std::vector<Answer>& answers) {
    for (const ListedJob& job : read_listing(queue, answers)) {
      if (job.status == JobStatus::idle && job.reason.empty())
        throw Violation(fmt::format("job {} waits with no reason", to_string(job.id)));
    }
  });
}

std::vector<ListedJob> World::list(SubmitHost& queue, bool ended) {
  std::optional<std::vector<Answer>> heard;
  queue.call("root", list_call(ended), [&](std::vector<Answer> answers) { heard = std::move(answers); });
  await("a listing is answered", [&] { return heard.has_value(); });
  if (!heard->empty()) return read_listing(queue, *heard);
  timeline.run_for(Seconds{1});
  return list(queue, ended);
}

std::vector<ListedJob> World::list_queues() {
  std::vector<ListedJob> jobs;
  for (const auto& queue : submitters) std::ranges::move(list(*queue, false), std::back_inserter(jobs));
  return jobs;
}

bool World::is_settled() {
  for (size_t index = 0; index < checker.submissions.size(); ++index) {
    const Submission& asked = checker.submissions[index];
    if ((!asked.cluster && !asked.refused) || asked.unanswered_edit) return false;
  }
  return !tokens.is_busy() && std::ranges::all_of(hosts(), &Host::is_up) &&
         std::ranges::none_of(agents, [](const auto& machine) { return machine->is_busy(); });
}

QuietMoment World::await_quiet() {
  // Longer than the slowest link and two commits.
  constexpr Millis kSilence{1500};
  for (int round = 0; round < kMostRounds; ++round) {
    heal();
    const uint64_t before = timeline.happenings();
    timeline.run_for(kSilence);
    if (timeline.happenings() != before || !is_settled()) continue;
    std::vector<ListedJob> queued = list_queues();
    std::set<std::string> drained = negotiator.drained_machines();
    if (timeline.happenings() != before) continue;
    return {checker, negotiator.policy(), negotiator.clock().wall, std::move(drained), std::move(queued)};
  }
  throw Violation("the pool is healed and no job exits, but it never falls quiet");
}

std::vector<ListedJob> World::check_quiet_moment() {
  // A deadline that a step of the clock has moved is met at the next renewal of a lease.
  constexpr Seconds kLongestBeat{11};
  timeline.note("jobs stop exiting");
  for (const auto& machine : agents) machine->jobs_linger = true;
  std::set<std::string> before;
  while (true) {
    const QuietMoment moment = await_quiet();
    std::set<std::string> found = moment.falsehoods();
    for (const std::string& falsehood : found) {
      if (before.contains(falsehood)) throw Violation(falsehood);
      timeline.note("for now, {}", falsehood);
    }
    if (found.empty()) {
      for (const ListedJob& job : moment.queued()) true_reasons[job.reason] += job.status == JobStatus::idle ? 1 : 0;
      for (const auto& machine : agents) machine->jobs_linger = false;
      return moment.queued();
    }
    for (const ListedJob& job : moment.queued())
      timeline.note("job {} of submission {}: {}", to_string(job.id), job.submission.value(), job.sentence);
    before = std::move(found);
    timeline.run_for(kLongestBeat);
  }
}

void World::change_head(Millis election) {
  timeline.note("the head is lost");
  ++heads_lost;
  SubmitHost& queue = submitter("s1");
  negotiator.crash(election);
  queue.crash(election);
  negotiator.move_to_standby();
  queue.move_to_standby();
  for (Host* host : std::array<Host*, 2>{&negotiator, &queue}) {
    host->set_cut_off(false);
    timeline.after(election + timeline.millis(0, 500), [host] { host->start(); });
  }
}

bool World::power_off(AgentHost& machine) {
  if (!power_switch_works) return false;
  ++machines_powered_off;
  machine.power_off();
  timeline.after(timeline.millis(1, 10'000), [&machine] { machine.start(); });
  return true;
}

void World::heal() {
  negotiator.disk_full = false;
  for (const auto& queue : submitters) queue->set_disk_full(false);
  for (const auto& machine : agents) machine->dies = AgentHost::Death::none;
  for (Host* host : hosts()) {
    host->set_cut_off(false);
    host->set_frozen(false);
    host->start();
  }
}

void World::await(std::string_view what, const std::function<bool()>& done) {
  if (!timeline.run_until(done, Seconds{120})) throw Violation(fmt::format("it never came about that {}", what));
}

void World::remove_jobs_that_can_never_run(const std::vector<ListedJob>& queued) {
  if (checker.live_processes() > 0 || std::ranges::none_of(queued, says_never)) return;
  for (const ListedJob& job : check_quiet_moment()) {
    if (says_never(job)) act(job.submission.value(), {.filter = {{{job.id.cluster, {{job.id.proc, 1, 1}}}}}});
  }
}

std::string World::what_is_left() {
  if (checker.live_processes() > 0) return "a process lives on";
  if (!is_settled()) return "a call is unanswered, or a daemon is down";
  for (const auto& machine : agents) {
    if (machine->spooled() > 0) return machine->name() + " keeps a claim";
  }
  const std::vector<ListedJob> queued = list_queues();
  if (queued.empty()) return "";
  remove_jobs_that_can_never_run(queued);
  for (const auto& queue : submitters)
    queue->call("root", make_call(ActOnJobs{.action = JobAction::release}), [](const std::vector<Answer>&) {});
  const ListedJob& job = queued.front();
  return fmt::format("job {} stays in state {}: {}", to_string(job.id), static_cast<int>(job.status), job.sentence);
}

void World::finish() {
  for (const auto& machine : agents) machine->set_defect(AgentHost::Defect::none);
  std::string left = "nothing has been looked at";
  for (int round = 0; !left.empty(); ++round) {
    if (round == kMostRounds) throw Violation("the pool is healed, but " + left);
    heal();
    negotiator.call(make_call(ActOnMachines{{"n1", "n2", "n3"}, MachineAction::resume}));
    timeline.run_for(Seconds{5});
    left = what_is_left();
  }
  for (const auto& queue : submitters) {
    check_history(*queue);
    queue->check_invariants();
  }
  const auto usage_agrees = [&] {
    return std::abs(negotiator.stored_usage_seconds() - checker.used_seconds()) < 0.001;
  };
  if (!timeline.run_until(usage_agrees, Seconds{10})) {
    throw Violation(
        fmt::format("jobs used {} s, but {} s are stored", checker.used_seconds(), negotiator.stored_usage_seconds()));
  }
  if (negotiator.is_up()) negotiator.check_invariants();
  check_seat_time();
}

void World::check_seat_time() {
  std::string wrong;
  // A queue that has just dialled again may still have usage to report.
  for (int round = 0; round < 5; ++round) {
    heal();
    wrong = checker.seat_time.disagreement(negotiator.limit_history());
    if (wrong.empty()) return;
    timeline.run_for(Seconds{1});
  }
  throw Violation(wrong);
}

void World::check_history(SubmitHost& queue) {
  std::multimap<JobId, std::string> history;
  for (const ListedJob& job : list(queue, true)) history.emplace(job.id, job.end_state);
  for (size_t index = 0; index < checker.submissions.size(); ++index) {
    const Submission& asked = checker.submissions[index];
    for (int64_t proc = 0; asked.cluster && asked.submitter == queue.name() && proc < asked.count; ++proc) {
      const auto row = history.extract(JobId{*asked.cluster, proc});
      const std::string name = fmt::format("job {}#{}.{}", queue.name(), *asked.cluster, proc);
      if (row.empty()) throw Violation(name + " was acknowledged, and is lost");
      const JobRecord& job = checker.submissions.jobs(index).at(proc);
      const std::string& state = row.mapped();
      const bool happened = job.ends.contains(state) || (state == "CANCELLED" && asked.may_be_removed);
      if (!happened) throw Violation(fmt::format("{} is recorded as {}, which is not what happened", name, state));
    }
  }
  if (!history.empty())
    throw Violation(
        fmt::format("job {}#{} is a duplicate, or was refused", queue.name(), to_string(history.begin()->first)));
}

}  // namespace allot::faults
