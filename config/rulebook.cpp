#include "config/rulebook.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "config/accounts/tree.h"
#include "config/calendar.h"
#include "config/rules/job_rules.h"
#include "config/rules/set_caps.h"
#include "config/rules/slot_weight.h"
#include "config/settings.h"
#include "schema/resources/amount.h"
#include "schema/resources/billing.h"
#include "schema/resources/gres.h"
#include "schema/resources/spread.h"

namespace allot::config {
namespace {

// A submit daemon has an empty store until it first hears from the negotiator.
Policy with_initial_accounts(Policy policy) {
  add_initial_accounts(policy.accounts);
  return policy;
}

// Weights such as 0.1 are inexact, and a sum just under a whole number would lose a unit when it is rounded down.
double without_rounding_error(double billing) {
  return std::round(billing * 1e8) / 1e8;
}

template <class Map>
const auto* find_exact(const Map& map, std::string_view name) {
  const auto found = map.find(name);
  return found == map.end() ? nullptr : &found->second;
}

// Each account and QoS that the user's jobs can have, or with no user anyone's.
std::set<std::pair<std::string, std::string>> accounts_and_qos(const Accounts& store, std::string_view user) {
  std::set<std::pair<std::string, std::string>> pairs;
  const auto add = [&](const Association& association) {
    for (std::string& qos : allowed_qos(lineage_of(store, association)))
      pairs.emplace(association.account, std::move(qos));
  };
  if (user.empty()) {
    for (const Association* association : all_associations(store)) {
      if (association->user.empty() || association->qos) add(*association);
    }
  } else if (const User* known = find_exact(store.users, user); known != nullptr && !known->associations.empty()) {
    for (const Association& association : known->associations) add(association);
  } else {
    add(*lineage_of(store, kRootAccount).front());
  }
  return pairs;
}

}  // namespace

struct Rulebook::Index {
  Index(Policy given, const std::vector<Machine>& machines, const Tres& issued)
      : policy(with_initial_accounts(std::move(given))), caps(policy, machines, issued) {
    for (const PartitionSpec& partition : policy.settings.partitions) partitions[partition.name] = &partition;
    if (policy.settings.priority.slot_weight.empty()) return;
    if (auto weight = SlotWeight::parse(policy.settings.priority.slot_weight, policy.settings))
      slot_weight = *std::move(weight);
  }

  const Policy policy;
  const Caps caps;
  std::vector<SharedResource> shared;
  std::vector<Rule> quota_caps;  // for each group; one that accepts surplus has no maximum
  std::map<std::string_view, const PartitionSpec*> partitions;
  std::optional<SlotWeight> slot_weight;
};

Rulebook::Rulebook(Policy policy, const std::vector<Machine>& machines, const Tres& issued)
    : index_(std::make_unique<Index>(std::move(policy), machines, issued)) {
  const Settings& settings = this->policy().settings;
  // As in HTCondor, quotas are in units of SLOT_WEIGHT.
  const std::string resource = index_->slot_weight ? "billing" : "cpu";
  const Amount whole =
      settings.group_quotas.empty() ? Amount{} : saturated_amount(billing("", capacity_within(settings, machines, {})));
  index_->shared = config::shared_resources(settings, resource, whole);
  const std::vector<Amount> quotas = quotas_within(settings, whole);
  for (size_t i = 0; i < quotas.size(); ++i) {
    const GroupQuota& group = settings.group_quotas[i];
    index_->quota_caps.push_back({.counter = fmt::format("GROUP_QUOTA|{}|{}", group.name, resource),
                                  .wanted = Amount{},
                                  .maximum = group.accepts_surplus ? std::nullopt : std::optional(quotas[i]),
                                  .resource = resource,
                                  .field = &kNamedField,
                                  .limit = "GROUP_QUOTA",
                                  .key = "group " + group.name,
                                  .origin = group.origin});
  }
}

Rulebook::~Rulebook() = default;

const Policy& Rulebook::policy() const {
  return index_->policy;
}

std::vector<Rule> Rulebook::rules_for(const JobFacts& facts, const Tres& charged, WallTime now) const {
  std::vector<Rule> rules = collect_rules(*this, index_->caps, facts, charged, now, Purpose::gating);
  const Settings& settings = policy().settings;
  for (const GroupQuota* group = quota_of(settings, facts); group != nullptr; group = parent_of(settings, *group)) {
    const Rule& cap = index_->quota_caps[group - settings.group_quotas.data()];
    if (cap.maximum) rules.emplace_back(cap).wanted = amount_of(charged, cap.resource);
  }
  for (const SharedResource& shared : index_->shared) {
    const Amount held = amount_of(charged, shared.resource);
    if (held == Amount{}) continue;
    rules.push_back({.counter = shared.shares[shared.share_of(settings, facts, lineage(facts))].counter,
                     .wanted = held,
                     .resource = shared.resource,
                     .field = &kNamedField});
  }
  for (auto at = charged.lower_bound(kTokenPrefix); at != charged.end() && at->first.starts_with(kTokenPrefix); ++at) {
    if (at->second > Amount{}) rules.push_back(token_rule(policy().settings, at->first, at->second));
  }
  return rules;
}

const std::vector<SharedResource>& Rulebook::shared_resources() const {
  return index_->shared;
}

std::vector<Rule> Rulebook::accrual_rules_for(const JobFacts& facts) const {
  return collect_rules(*this, index_->caps, facts, {}, {}, Purpose::accruing);
}

std::vector<Rule> Rulebook::standing_rules(std::string_view user, WallTime now) const {
  const Settings& settings = policy().settings;
  std::vector<Rule> standing;
  for (const auto& [name, limit] : settings.tokens.limits)
    standing.push_back(token_rule(settings, std::string(kTokenPrefix) + name, {}));

  std::ranges::copy_if(index_->quota_caps, std::back_inserter(standing),
                       [](const Rule& cap) { return cap.maximum.has_value(); });

  std::set<std::string> seen;
  const auto add_for = [&](const JobFacts& facts, bool with_each_account) {
    for (Rule& rule : collect_rules(*this, index_->caps, facts, {}, now, Purpose::listing)) {
      if (!rule.maximum || rule.counter.empty() || (rule.field->per == Per::account && !with_each_account)) continue;
      if (seen.insert(rule.counter).second) standing.push_back(std::move(rule));
    }
  };
  std::vector<std::string> partitions;
  partitions.reserve(settings.partitions.size());
  for (const PartitionSpec& spec : settings.partitions) partitions.push_back(spec.name);
  if (partitions.empty()) partitions.emplace_back();
  for (const auto& [account_name, qos_name] : accounts_and_qos(policy().accounts, user)) {
    for (const std::string& partition_name : partitions) {
      const JobFacts facts{std::string(user), account_name, qos_name, partition_name};
      const auto allowed = allowed_partitions(lineage(facts));
      if (!allowed || contains(*allowed, partition_name)) add_for(facts, true);
    }
  }
  if (!user.empty()) return standing;
  for (const auto& [qos_name, unused] : policy().accounts.qos) {
    for (const std::string& partition_name : partitions)
      add_for({"", std::string(kRootAccount), qos_name, partition_name}, false);
  }
  return standing;
}

std::vector<LimitUse> Rulebook::set_caps(std::string_view user, WallTime now) const {
  return caps_as_set(policy(), index_->caps, user, now);
}

std::vector<Rule> Rulebook::spent_by(const JobFacts& facts,
                                     const std::function<TresSeconds(const std::string&)>& spent_under) const {
  std::vector<Rule> spent;
  std::map<std::string, TresSeconds> by_qos;
  for (Rule& rule : collect_rules(*this, index_->caps, facts, {}, {}, Purpose::listing)) {
    if (rule.kind != RuleKind::budget) continue;
    const bool is_wall = rule.resource == "seconds";
    const auto [at, is_new] = by_qos.try_emplace(rule.qos);
    if (is_new) at->second = spent_under(rule.qos);
    const double* seconds = find_exact(at->second, is_wall ? "wall" : rule.resource);
    if (seconds == nullptr) continue;
    rule.wanted = saturated_amount(*seconds * usage_factor_of(qos(facts.qos)) / (is_wall ? 1 : 60));
    spent.push_back(std::move(rule));
  }
  return spent;
}

std::optional<WallTime> Rulebook::next_change(WallTime now) const {
  std::optional<WallTime> first;
  for (const NamedLimit& limit : policy().settings.limits) {
    const auto next = next_boundary(limit, now);
    if (next && (!first || *next < *first)) first = next;
  }
  return first;
}

double Rulebook::billing(std::string_view partition_name, const Tres& charged) const {
  const PartitionSpec* spec = partition(partition_name);
  if (spec == nullptr || spec->billing_weights.empty()) {
    const std::optional<double> weight = index_->slot_weight ? index_->slot_weight->of(charged) : std::nullopt;
    return weight ? without_rounding_error(*weight) : amount_of(charged, "cpu").real();
  }
  double summed = 0;
  double largest = 0;
  for (const auto& [resource, weight] : spec->billing_weights) {
    const double term = resource == "billing" ? 0 : amount_of(charged, resource).real() * weight;
    const bool pool_wide = resource.starts_with(kTokenPrefix) || resource.starts_with(kBurstBufferPrefix);
    if (policy().settings.priority.max_tres && !pool_wide) {
      largest = std::max(largest, term);
    } else {
      summed += term;
    }
  }
  return without_rounding_error(summed + largest);
}

void Rulebook::add_burst_buffer(const Request& request, Tres& charge) const {
  const std::string& name = policy().settings.accounting.burst_buffer;
  if (request.burst_buffer > Amount{} && !name.empty()) charge[name] = request.burst_buffer;
}

Tres Rulebook::least_charge(const Request& request, std::string_view partition_name) const {
  const int64_t machines = std::max(request.machines, 1);
  Tres charge = request.tokens;
  charge.merge(least_total(request));
  add_burst_buffer(request, charge);
  charge["node"] = Amount::whole(machines);
  charge["billing"] = saturated_amount(counted_billing(billing(partition_name, charge), charge));
  return charge;
}

const Qos* Rulebook::qos(std::string_view name) const {
  return find_exact(policy().accounts.qos, name);
}

const PartitionSpec* Rulebook::partition(std::string_view name) const {
  const auto* found = find_exact(index_->partitions, name);
  return found == nullptr ? nullptr : *found;
}

const Account* Rulebook::account(std::string_view name) const {
  return find_exact(policy().accounts.accounts, name);
}

const Reservation* Rulebook::reservation(std::string_view name) const {
  return find_exact(policy().accounts.reservations, name);
}

std::vector<const Association*> Rulebook::lineage(const JobFacts& facts) const {
  const Accounts& store = policy().accounts;
  const User* user = find_exact(store.users, facts.user);
  const Association* own = user == nullptr ? nullptr : find_association(*user, facts.account, facts.partition);
  return own == nullptr ? lineage_of(store, facts.account) : lineage_of(store, *own);
}

int64_t Rulebook::association_priority(const JobFacts& facts) const {
  for (const Association* level : lineage(facts)) {
    if (level->priority) return *level->priority;
  }
  return 0;
}

std::optional<Amount> Rulebook::token_maximum(std::string_view name) const {
  const TokenLimit* limit = token_limit(policy().settings, name);
  return limit == nullptr ? std::nullopt : std::optional(limit->maximum);
}

std::optional<Amount> Rulebook::pool_wide_total(std::string_view resource) const {
  if (resource.starts_with(kTokenPrefix)) return token_maximum(resource.substr(kTokenPrefix.size()));
  const AccountingSettings& accounting = policy().settings.accounting;
  if (resource != accounting.burst_buffer || !accounting.burst_buffer_size) return std::nullopt;
  return accounting.burst_buffer_size->maximum;
}

bool depends_on_machines(const Policy& policy) {
  const auto& limits = policy.settings.limits;
  return !policy.settings.group_quotas.empty() ||
         std::ranges::any_of(policy.accounts.qos, [](const auto& entry) { return entry.second.relative; }) ||
         std::any_of(limits.begin(), limits.end(), [](const NamedLimit& limit) { return !limit.percent.empty(); });
}

bool Rulebook::is_admin(const Caller& caller) const {
  return admin_level(policy(), caller) == AdminLevel::administer;
}

bool Rulebook::is_operator(const Caller& caller) const {
  return admin_level(policy(), caller) != AdminLevel::none;
}

}  // namespace allot::config
