#include "tests/unit/submit/queue_rig.h"

#include "config/accounts/edit.h"
#include "config/settings.h"
#include "schema/jobs/job_id.h"
#include "submit/core/job/job_ad.h"

namespace allot::submit {

JobFilter job_named(std::string_view name) {
  const auto job = parse_job_name(name);
  if (!job) return {.users = {std::string(name)}};
  JobSelector selector{job->cluster};
  if (job->proc) selector.procs.push_back({*job->proc, 1, 1});
  return {.ids = {selector}};
}

QueueRig::QueueRig(std::string_view configuration, Identity own)
    : identity(std::move(own)),
      policy{1, config::parse_settings(configuration).value().settings, config::initial_accounts()},
      store(QueueStore::open(":memory:").value()) {
  restart();
}

void QueueRig::restart() {
  core = std::make_unique<SubmitCore>(identity, store.load().value(), now);
  connect();
}

void QueueRig::connect() {
  demands.clear();
  queued.clear();
  messages.clear();
  core->on_connected(now);
  tell({UsageStored{0}});
  tell({policy});
}

void QueueRig::disconnect() {
  core->on_disconnected(now);
  run();
}

void QueueRig::add_qos(const std::string& name, const std::vector<std::string>& fields) {
  const EditAccounts edits{{{.entity = Entity::qos, .names = {name}, .set = fields}}};
  policy.accounts = config::apply_edits(policy, kRoot, edits, now.wall, {}).value().accounts;
  ++policy.version;
  tell({policy});
}

void QueueRig::hear(const FromSubmitter& message) {
  messages.push_back(message);
  if (const auto* snapshot = std::get_if<SubmitterSnapshot>(&message.body)) {
    for (const Demand& demand : snapshot->demands) demands[demand.group] = demand;
    for (const QueuedCount& count : snapshot->queued) queued[count.facts] = count.count;
  }
  if (const auto* demand = std::get_if<Demand>(&message.body)) demands[demand->group] = *demand;
  if (const auto* count = std::get_if<QueuedCount>(&message.body)) queued[count->facts] = count->count;
  if (const auto* count = std::get_if<DemandCount>(&message.body); count != nullptr && count->count > 0) {
    demands.at(count->group).count = count->count;
  } else if (count != nullptr) {
    demands.erase(count->group);
  }
  if (const auto* accept = std::get_if<Accept>(&message.body)) --demands.at(offers_.at(accept->claim)).count;
  if (const auto* decline = std::get_if<Decline>(&message.body)) demands.erase(offers_.at(decline->claim));
}

void QueueRig::run() {
  for (bool active = true; active;) {
    Effects effects = core->take_effects();
    store.commit(effects.changes).value();
    commits += effects.changes.empty() ? 0 : 1;
    largest_commit = std::max(largest_commit, effects.changes.blocks.size());
    for (const FromSubmitter& message : effects.to_negotiator) hear(message);
    events.insert(events.end(), effects.changes.events.begin(), effects.changes.events.end());
    mail.insert(mail.end(), effects.mail.begin(), effects.mail.end());
    for (const Reply& reply : effects.replies) {
      answers[reply.call].push_back(reply.answer);
      if (reply.answer.more) core->on_reply_taken(reply.call, now);
    }
    for (const HistoryQuery& query : effects.queries) core->on_history(store.read(query), now);
    const auto deadline = core->next_deadline();
    const bool due = deadline && *deadline <= now.wall;
    if (due) core->on_time(now);
    active = due || !effects.queries.empty();
  }
  core->check_invariants();
}

void QueueRig::pass(Seconds time) {
  now.wall += time;
  run();
}

void QueueRig::tell(const ToSubmitter& message) {
  core->on_message(message, now);
  run();
}

CallId QueueRig::begin(const Caller& caller, const Call& call) {
  const CallId id{++last_id_};
  core->on_call(id, caller, call, now);
  run();
  return id;
}

Answer QueueRig::call(const Caller& caller, const Call& call) {
  return answers.at(begin(caller, call)).front();
}

Submit QueueRig::submission(AdText ad, ProcRange procs) {
  ad.emplace("Cmd", "\"/bin/true\"");
  ad.emplace("Iwd", "\"/home\"");
  return {.jobs = {.ad = std::move(ad), .blocks = {{procs}}}};
}

int64_t QueueRig::submit(AdText ad, int64_t count, const Caller& caller) {
  return read_answer<Submitted>(call(caller, make_call(submission(std::move(ad), {0, count, 1})))).value().cluster;
}

std::string QueueRig::refusal_of(AdText ad, int64_t count, const Caller& caller) {
  return call(caller, make_call(submission(std::move(ad), {0, count, 1})))
      .refusal.value_or(Refusal{"accepted"})
      .message;
}

Acted QueueRig::act(std::string_view job, JobAction action, const Caller& caller) {
  return read_answer<Acted>(call(caller, make_call(ActOnJobs{job_named(job), action}))).value();
}

Answer QueueRig::edit(std::string_view job, AdText edits, const Caller& caller) {
  return call(caller, make_call(ActOnJobs{job_named(job), JobAction::edit, "", std::move(edits)}));
}

std::optional<Accept> QueueRig::offer(int64_t cluster) {
  for (const auto& entry : demands) {
    if (entry.second.cluster == cluster) return offer(Demand(entry.second));
  }
  return std::nullopt;
}

std::optional<Accept> QueueRig::offer(const Demand& demand) {
  const Request& request = demand.request;
  Claim claim{.id = ClaimId{++last_id_}, .job = {demand.cluster}, .facts = request.facts, .started = now.wall};
  for (int i = 1; i <= request.machines; ++i) claim.parts.push_back({fmt::format("n{}", i), 1, request.per_machine});
  claim.charged = request.per_machine;
  claim.charged.insert(request.tokens.begin(), request.tokens.end());
  offers_[claim.id] = demand.group;
  const size_t before = messages.size();
  tell({Offer{demand.group, claim}});
  if (const auto* accept = std::get_if<Accept>(&messages.at(before).body)) return *accept;
  return std::nullopt;
}

Accept QueueRig::start(int64_t cluster) {
  const auto accepted = offer(cluster);
  REQUIRE(accepted);
  return accepted.value_or(Accept{});
}

void QueueRig::end(const Accept& accepted, Outcome outcome) {
  tell({ClaimEnded{accepted.claim, std::move(outcome)}});
}

std::string QueueRig::list(const ListJobs& request, const Caller& caller) {
  std::vector<std::string> rows;
  for (const Answer& answer : answers.at(begin(caller, make_call(request)))) {
    const JobList list = read_answer<JobList>(answer).value();
    for (const ClusterJobs& cluster : list.clusters) {
      const auto shared = std::make_shared<const Ad>(stored_ad(cluster.ad));
      for (const JobBlock& block : cluster.blocks) {
        Ad ad = stored_ad(block.ad, shared);
        for (int64_t i = 0; i < block.procs.count; ++i) {
          const JobId id{cluster.cluster, block.procs.first + i * block.procs.step};
          add_id(ad, list.submitter, id);
          rows.push_back(to_string(id));
          for (const std::string& name : request.attributes) rows.back() += " " + ad.get(name).display();
        }
      }
    }
  }
  return join(rows, "; ");
}

std::string QueueRig::queue(std::vector<std::string> attributes) {
  return list({.queued = true, .attributes = std::move(attributes)});
}

std::string QueueRig::history(std::vector<std::string> attributes) {
  return list({.ended = true, .attributes = std::move(attributes)});
}

int64_t QueueRig::wanted(int64_t cluster) const {
  int64_t count = 0;
  for (const auto& entry : demands) count += entry.second.cluster == cluster ? entry.second.count : 0;
  return count;
}

int64_t QueueRig::queued_count() const {
  int64_t count = 0;
  for (const auto& entry : queued) count += entry.second;
  return count;
}

}  // namespace allot::submit
