#include "tests/unit/scheduler/site.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "config/accounts/edit.h"
#include "config/settings.h"
#include "negotiator/forecast/remedies.h"
#include "schema/base/text.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/limit_list.h"
#include "schema/resources/tres_text.h"

namespace allot::negotiator::test {
namespace {

template <class T>
T checked(Result<T> result) {
  REQUIRE_MESSAGE(result.has_value(), (result ? "" : result.error().message));
  return *std::move(result);
}

std::string facts_in_words(const JobFacts& facts) {
  return fmt::format("{} {} {} {} {} {}s", facts.user, facts.qos, facts.partition, facts.resource_pool,
                     facts.reservation, facts.time_limit.value_or(-1s).count());
}

}  // namespace

Settings settings_of(const std::string& config) {
  return checked(config::parse_settings(config)).settings;
}

std::vector<Machine> machines_of(const Settings& settings) {
  std::vector<Machine> machines;
  for (const NodeSpec& node : settings.nodes) {
    Slot slot{.id = 1, .partitionable = true, .capacity = config::capacity_of(node)};
    slot.capacity.erase("node");
    for (const GresSpec& gres : node.gres) {
      for (int64_t i = 0; i < gres.count && gres.name == "gpu"; ++i) {
        slot.devices.push_back({"gres/gpu", gres.type, std::to_string(slot.devices.size())});
      }
    }
    machines.push_back({.name = node.name, .features = node.features, .slots = {slot}});
  }
  return machines;
}

Demand demand_for(const Job& job, int64_t number, WallTime now) {
  Request request = job.more;
  request.facts = {
      job.user, job.account, job.qos, job.partition, job.pool, job.reservation, job.more.facts.accounting_group,
      job.time};
  for (const auto& [resource, amount] : checked(parse_tres(job.size))) {
    request.per_machine[resource] += amount;
    if (const size_t colon = resource.find(':'); colon != std::string::npos)
      request.per_machine[resource.substr(0, colon)] += amount;
  }
  const std::vector<Tres> choices = checked(parse_limit_choices(job.tokens));
  request.tokens = choices.front();
  for (size_t i = 1; i < choices.size(); ++i) request.other_tokens.push_back({choices[i]});
  request.machines = std::max(request.machines, 1);
  return {static_cast<GroupId>(number), job.count, number, 0, now, now, job.priority, 0, std::move(request)};
}

Site::Site(const std::string& config)
    : policy{.settings = settings_of(config), .accounts = config::initial_accounts()},
      rules(std::make_shared<config::Rulebook>(policy)),
      scheduler(std::make_unique<Scheduler>(rules, ClaimId{1}, now)) {
  for (const Machine& machine : machines_of(policy.settings)) scheduler->set_machine(machine, true);
}

void Site::add(Entity entity, const std::string& name, const std::string& fields) {
  const bool is_native = entity == Entity::pool || entity == Entity::job_template;
  const AccountEdit edit{EditVerb::add, entity, is_native ? Dialect::crane : Dialect::slurm,
                         {name},        {},     split_list(fields, " ")};
  const Caller admin{.user = "root", .owner = true};
  policy.accounts =
      checked(config::apply_edits(policy, admin, {{edit}}, now, {.machines = machines_of(policy.settings)})).accounts;
  reload();
}

bool Site::reload() {
  rules = std::make_shared<config::Rulebook>(policy);
  return scheduler->set_policy(rules, now);
}

int64_t Site::enqueue(const Job& job) {
  const int64_t number = std::ssize(demands) + 1;
  scheduler->set_demand("s", demands[number] = demand_for(job, number, now));
  return number;
}

int64_t Site::submit(const Job& job) {
  const int64_t number = enqueue(job);
  cycle();
  return number;
}

void Site::cycle() {
  for (int turn = 0;; ++turn) {
    REQUIRE(turn < 1000);
    Decisions decisions = scheduler->cycle(now);
    for (const TokenVerdict& verdict : decisions.tokens) {
      verdicts[verdict.id] = verdict.refusal;
      if (!verdict.refusal) claims.at(verdict.claim) = *scheduler->find_claim(verdict.claim);
    }
    for (Grant& grant : decisions.grants) {
      const int64_t group = grant.claim.job.cluster;
      if (--demands.at(group).count == 0) reasons.erase(group);
      grant.claim.job.proc = running(group);
      grant.claim.attempt = 1;
      scheduler->name_job(grant.claim.id, grant.claim.job, 1);
      granted.push_back(claims[grant.claim.id] = grant.claim);
    }
    for (const StopClaim& victim : decisions.victims) REQUIRE(victims.emplace(victim.claim, victim).second);
    for (const ChangedReason& changed : decisions.reasons)
      reasons[static_cast<int64_t>(changed.group.group)] = changed.blocker;
    if (!decisions.unfinished && scheduler->next_deadline().value_or(WallTime::max()) > now) break;
  }
  if (recounts) scheduler->check_invariants();
}

void Site::release(ClaimId id) {
  const Claim claim = claims.extract(id).mapped();
  scheduler->release(id, now);
  scheduler->add_usage({0, id, claim.facts, claim.charged, claim.started, now});
  if (victims.erase(id) == 0) return;
  Demand& demand = demands.at(claim.job.cluster);
  scheduler->set_count({"s", demand.group}, ++demand.count);
}

void Site::remove(int64_t group) {
  scheduler->set_count({"s", demands.at(group).group}, demands.at(group).count = 0);
  reasons.erase(group);
}

void Site::set_open(const std::string& machine, bool open) {
  scheduler->set_machine_open(machine, open);
  closed.erase(machine);
  if (!open) closed.insert(machine);
}

void Site::end(int64_t group) {
  REQUIRE(running(group) > 0);
  release(claims_of(group).front().id);
  cycle();
}

void Site::wait(Millis length) {
  const WallTime until = now + length;
  while (now < until) {
    now = std::max(now, std::min(until, scheduler->next_deadline().value_or(until)));
    cycle();
  }
}

std::vector<Claim> Site::claims_of(int64_t group) const {
  std::vector<Claim> found;
  for (const auto& [id, claim] : claims) {
    if (claim.job.cluster == group) found.push_back(claim);
  }
  return found;
}

int64_t Site::running(int64_t group) const {
  return std::count_if(claims.begin(), claims.end(),
                       [&](const auto& entry) { return entry.second.job.cluster == group; });
}

std::string Site::where(int64_t group) const {
  std::vector<std::string> names;
  for (const Claim& claim : claims_of(group)) {
    for (const ClaimPart& part : claim.parts) names.push_back(part.machine);
  }
  return join(names, " ");
}

Explanation Site::why(int64_t group, int64_t ahead) const {
  const ExplainDemand query{demands.at(group), ahead, JobId{group, ahead}};
  Explanation why = scheduler->explain("s", query, now);
  forecast::complete_explanation(forecast::backlog_of(*scheduler, now), "s", query, {}, why);
  return why;
}

std::string Site::victim_groups() const {
  std::vector<std::string> groups;
  groups.reserve(victims.size());
  for (const auto& entry : victims) groups.push_back(std::to_string(claims.at(entry.first).job.cluster));
  return join(groups, " ");
}

std::string Site::state() const {
  const auto second = [](WallTime time) { return std::chrono::floor<Seconds>(time - kStart).count(); };
  std::string text = fmt::format("at {}s, closed: {}\n", second(now), join({closed.begin(), closed.end()}));
  for (const auto& [id, claim] : claims) {
    text += fmt::format("claim {} of {} from {}s: {} {}", static_cast<uint64_t>(id), claim.job.cluster,
                        second(claim.started), facts_in_words(claim.facts), claim.limits);
    for (const ClaimPart& part : claim.parts) text += fmt::format(" @{} {}", part.machine, format_tres(part.resources));
    text += victims.contains(id) ? ", " + victims.at(id).detail + "\n" : "\n";
  }
  for (const GroupPriority& next : scheduler->priorities(now).groups) {
    const Demand& demand = demands.at(next.cluster);
    const Request& request = demand.request;
    text += fmt::format("group {}, {} of: {} {} {} x{}{} {} {}: {}\n", next.cluster, demand.count,
                        facts_in_words(request.facts), join(request.other_partitions), format_tres(request.per_machine),
                        request.machines, request.exclusive ? " exclusive" : "", format_limit_list(request.tokens),
                        request.features, reasons.contains(next.cluster) ? describe(reasons.at(next.cluster)) : "");
  }
  return text;
}

void Site::release_victims() {
  while (!victims.empty()) release(victims.begin()->first);
  cycle();
}

}  // namespace allot::negotiator::test
