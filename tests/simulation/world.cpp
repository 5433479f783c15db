#include "tests/simulation/world.h"

#include <cmath>

#include "config/accounts/edit.h"
#include "schema/answer.h"
#include "schema/job_attributes.h"
#include "schema/job_id.h"
#include "schema/proto/pool_calls.h"
#include "schema/text.h"

namespace allot::faults {
namespace {

Accounts site_accounts(const Settings& settings) {
  const auto add = [](Entity entity, std::vector<std::string> names, std::vector<std::string> set) {
    return AccountEdit{EditVerb::add, entity, Dialect::slurm, std::move(names), {}, std::move(set)};
  };
  const EditAccounts edits{{
      add(Entity::qos, {"capped"}, {"MaxJobsPerUser=2", "GrpSubmitJobs=10"}),
      add(Entity::account, {"science"}, {"QOS=normal,capped", "GrpTRES=cpu=8"}),
      add(Entity::account, {"arts"}, {"QOS=normal,capped", "GrpTRES=cpu=6"}),
      add(Entity::account, {"physics"}, {"Parent=science"}),
      add(Entity::user, {"alice", "bob", "carol"}, {"Account=physics,science,arts"}),
  }};
  return config::apply_edits({0, settings, config::initial_accounts()}, {.user = "root", .owner = true}, edits, {}, {})
      .value()
      .accounts;
}

Submit as_call(const Submission& asked, size_t index) {
  AdText ad;
  const auto set_text = [&](attr::Name name, const std::string& text) {
    if (!text.empty()) ad[std::string(name)] = '"' + text + '"';
  };
  const auto set_number = [&](attr::Name name, int64_t number) { ad[std::string(name)] = std::to_string(number); };
  std::vector<std::string> tokens;
  for (const auto& [token, amount] : asked.tokens) tokens.push_back(fmt::format("{}:{}", token, amount));
  set_text(attr::kDialect, "native");
  set_text(attr::kCmd, "/bin/job");
  set_text(attr::kIwd, "/work");
  set_text(attr::kArguments, std::to_string(index));
  set_text(attr::kAccount, asked.account);
  set_text(attr::kQos, asked.qos);
  set_text(attr::kPartition, asked.partition);
  set_text(attr::kRequiredNodes, asked.machine);
  set_text(attr::kConcurrencyLimits, join(tokens));
  set_number(attr::kRequestCpus, asked.cpus);
  set_number(attr::kNumNodes, asked.machines);
  if (asked.time_limit) set_number(attr::kTimeLimit, asked.time_limit->count());
  return {fmt::format("key-{}", index), {0, std::move(ad), {{{0, asked.count, 1}}}}};
}

std::string attribute(const ClusterJobs& cluster, const JobBlock& block, attr::Name name) {
  for (const AdText* ad : {&block.ad, &cluster.ad}) {
    if (const auto found = ad->find(name); found != ad->end()) return found->second;
  }
  return "undefined";
}

Call list_call(bool ended) {
  return make_call(ListJobs{.queued = !ended, .ended = ended});
}

void for_each_block(const std::vector<Answer>& answers,
                    const std::function<void(const ClusterJobs&, const JobBlock&)>& visit) {
  for (const Answer& answer : answers) {
    const JobList list = read_answer<JobList>(answer).value();
    for (const ClusterJobs& cluster : list.clusters) {
      for (const JobBlock& block : cluster.blocks) visit(cluster, block);
    }
  }
}

}  // namespace

Settings settings_of(const Site& site) {
  std::string text = fmt::format(
      "NodeName=n[1-3] CPUs={} RealMemory=8G\n"
      "PartitionName=main Nodes=n[1-3] Default=YES PriorityTier=1\n"
      "PartitionName=urgent Nodes=n[1-3] PriorityTier=2\n"
      "FS_LIMIT = {}\nCLAIM_LEASE = {}\n",
      kCpusOfAMachine, site.fs_limit, site.lease ? std::to_string(site.lease->count()) : "never");
  if (site.db_limit) text += fmt::format("DB_LIMIT = {}\n", *site.db_limit);
  if (site.preempts) text += "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\nDB_LIMIT_PREEMPTS = true\n";
  return config::parse_settings(text + site.more).value().settings;
}

World::World(uint64_t seed, const Site& site)
    : timeline(seed), negotiator(timeline, checker, settings_of(site), site_accounts(settings_of(site))) {
  for (const char* name : {"s1", "s2"})
    submitters.push_back(std::make_unique<SubmitHost>(timeline, name, negotiator, checker));
  for (const char* name : {"n1", "n2", "n3"})
    agents.push_back(std::make_unique<AgentHost>(timeline, name, negotiator, checker));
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
  checker.submissions.push_back(std::move(submission));
  try_submit(checker.submissions.size() - 1);
  return checker.submissions.size() - 1;
}

void World::try_submit(size_t index) {
  const Submission& asked = checker.submissions.at(index);
  submitter(asked.submitter)
      .call(asked.user, make_call(as_call(asked, index)), [this, index](const std::vector<Answer>& answers) {
        if (answers.empty()) return timeline.after(Millis{300}, [this, index] { try_submit(index); });
        const Result<Submitted> submitted = read_answer<Submitted>(answers.front());
        if (submitted) return checker.on_acknowledged(index, submitted->cluster);
        timeline.note("submission {} is refused: {}", index, submitted.error().message);
        if (!submitted.error().retry_may_help)
          throw Violation("a good submission was refused: " + submitted.error().message);
        checker.submissions.at(index).refused = true;
      });
}

void World::act(size_t submission, ActOnJobs request) {
  Submission& asked = checker.submissions.at(submission);
  if (!asked.cluster) return;
  timeline.note("submission {} gets action {}", submission, static_cast<int>(request.action));
  if (request.action != JobAction::release_token) asked.meddled_with = true;
  if (request.filter.ids.empty()) request.filter.ids.push_back({*asked.cluster});
  submitter(asked.submitter).call(asked.user, make_call(request), [](const std::vector<Answer>&) {});
}

void World::edit(Entity entity, const std::string& name, const std::string& setting) {
  timeline.note("the admin sets {} on {}", setting, name);
  negotiator.call(make_call(EditAccounts{{{EditVerb::modify, entity, Dialect::slurm, {name}, {}, {setting}}}}));
}

void World::check_reasons(SubmitHost& queue) {
  queue.call("root", list_call(false), [](const std::vector<Answer>& answers) {
    for_each_block(answers, [](const ClusterJobs& cluster, const JobBlock& block) {
      if (attribute(cluster, block, attr::kJobStatus) == "1" &&
          attribute(cluster, block, attr::kPendingReason) == "undefined") {
        throw Violation(fmt::format("job {}.{} waits with no reason", cluster.cluster, block.procs.first));
      }
    });
  });
}

std::multimap<JobId, std::string> World::list(SubmitHost& queue, bool ended) {
  std::optional<std::vector<Answer>> heard;
  queue.call("root", list_call(ended), [&](std::vector<Answer> answers) { heard = std::move(answers); });
  await("a listing is answered", [&] { return heard.has_value(); });
  if (heard->empty()) {
    timeline.run_for(Seconds{1});
    return list(queue, ended);
  }
  std::multimap<JobId, std::string> states;
  for_each_block(*heard, [&](const ClusterJobs& cluster, const JobBlock& block) {
    for (int64_t at = 0; at < block.procs.count; ++at) {
      states.emplace(JobId{cluster.cluster, block.procs.first + at * block.procs.step},
                     ended ? attribute(cluster, block, attr::kEndState)
                           : attribute(cluster, block, attr::kJobStatus) + " " +
                                 attribute(cluster, block, attr::kLastRejMatchReason));
    }
  });
  return states;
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

void World::finish() {
  constexpr int kRounds = 400;
  std::string stuck = "a submission is unanswered";
  for (int round = 0; !stuck.empty(); ++round) {
    if (round == kRounds) throw Violation("the pool is healed, but " + stuck);
    heal();
    negotiator.call(make_call(ActOnMachines{{"n1", "n2", "n3"}, MachineAction::resume}));
    timeline.run_for(Seconds{5});
    stuck.clear();
    for (const auto& queue : submitters) {
      queue->call("root", make_call(ActOnJobs{.action = JobAction::release}), [](const std::vector<Answer>&) {});
      for (const auto& [job, state] : list(*queue, false))
        stuck = fmt::format("job {}#{} stays in state {}", queue->name(), to_string(job), state);
    }
    for (const Submission& asked : checker.submissions) {
      if (!asked.cluster && !asked.refused) stuck = "a submission is unanswered";
    }
    for (const auto& machine : agents) {
      if (machine->spooled() > 0 || !machine->is_up()) stuck = machine->name() + " keeps a claim, or is down";
    }
    if (!negotiator.is_up()) stuck = "the negotiator is down";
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
}

void World::check_history(SubmitHost& queue) {
  std::multimap<JobId, std::string> history = list(queue, true);
  for (size_t index = 0; index < checker.submissions.size(); ++index) {
    const Submission& asked = checker.submissions[index];
    for (int64_t proc = 0; asked.cluster && asked.submitter == queue.name() && proc < asked.count; ++proc) {
      const auto row = history.extract(JobId{*asked.cluster, proc});
      const std::string name = fmt::format("job {}#{}.{}", queue.name(), *asked.cluster, proc);
      if (row.empty()) throw Violation(name + " was acknowledged, and is lost");
      const bool completed = row.mapped() == "\"COMPLETED\"" && checker.job(index, proc).finished;
      const bool removed = row.mapped() == "\"CANCELLED\"" && asked.meddled_with;
      if (!completed && !removed)
        throw Violation(fmt::format("{} is recorded as {}, which is not what happened", name, row.mapped()));
    }
  }
  if (!history.empty())
    throw Violation(
        fmt::format("job {}#{} is a duplicate, or was refused", queue.name(), to_string(history.begin()->first)));
}

}  // namespace allot::faults
