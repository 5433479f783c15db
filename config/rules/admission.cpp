#include "config/rules/admission.h"

#include <algorithm>

#include "config/accounts/tree.h"
#include "config/rules/access.h"
#include "config/rules/limit_fields.h"
#include "config/rules/shares.h"
#include "config/rules/terms.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/request_check.h"
#include "schema/wire/answer.h"

namespace allot::config {
namespace {

struct Verdict {
  std::optional<Refusal> refusal;
  std::vector<std::string> obstacles;  // why it could never start there
  bool needs_pool_counts = false;
};

Verdict judge_in_partition(const Rulebook& rules, const Request& request, const Application& application,
                           WallTime now) {
  Verdict verdict;
  const Status allowed = check_partition_access(rules, request.facts, application);
  if (!allowed) return {to_refusal(allowed.error())};
  if (const auto broken = broken_memory_caps(rules, request.facts, bounded_size_of(request)); !broken.empty())
    return {Refusal{broken.front().detail}};
  for (const Blocker& bound : broken_partition_bounds(rules, request.facts, bounded_size_of(request))) {
    if (rules.policy().settings.accounting.enforce_part_limits != PartLimits::no) {
      const bool too_long = bound.limit == "MaxTime";
      return {Refusal{.message = bound.detail,
                      .cause = too_long ? RefusalCause::above_partition_time : RefusalCause::unspecified}};
    }
    verdict.obstacles.push_back(bound.detail);
  }
  for (const Rule& rule : rules.rules_for(request.facts, rules.least_charge(request, request.facts.partition), now)) {
    if (auto refusal = check_submission(rule, {}, application.count)) return {std::move(refusal)};
    if (rule.maximum && rule.breach == Breach::refuse_if_full) verdict.needs_pool_counts = true;
    if (const auto blocker = check(rule, {}); blocker && blocker->never)
      verdict.obstacles.push_back(describe(*blocker));
  }
  return verdict;
}

// A job with alternatives is judged by the best of them.
Verdict judge_choices(const Rulebook& rules, const Request& request, const Application& application, WallTime now) {
  Verdict best = judge_in_partition(rules, request, application, now);
  const auto badness = [](const Verdict& verdict) { return verdict.refusal ? 2 : verdict.obstacles.empty() ? 0 : 1; };
  for (const TokenChoice& choice : request.other_tokens) {
    Request other = request;
    other.tokens = choice.tokens;
    if (Verdict verdict = judge_in_partition(rules, other, application, now); badness(verdict) < badness(best))
      best = std::move(verdict);
  }
  return best;
}

void warn_of_mistyped_tokens(const Settings& settings, Admission& admission) {
  Tres named;
  for (const Tres* tokens : token_choices(admission.request)) named.insert(tokens->begin(), tokens->end());
  std::ranges::move(mistyped_token_warnings(settings, named), std::back_inserter(admission.warnings));
}

void settle_accounting_group(const Rulebook& rules, Admission& admission) {
  JobFacts& facts = admission.request.facts;
  if (const GroupQuota* quota = quota_named(rules.policy().settings, facts.accounting_group)) {
    facts.accounting_group = quota->name;
  } else if (rules.account(facts.account) != nullptr && group_names_account(facts.accounting_group, facts.account)) {
    facts.accounting_group = facts.account;
  } else if (const std::string group = std::exchange(facts.accounting_group, {});
             !group.empty() && group != facts.user) {
    admission.warnings.push_back(fmt::format(
        "the accounting group '{}' is not the job's account, so the job counts toward its owner's share", group));
  }
}

// Returns the partitions to try. The first is also in the facts.
Result<std::vector<std::string>> fill_in_facts(const Rulebook& rules, const Application& application, WallTime now,
                                               Admission& admission) {
  Request& request = admission.request;
  JobFacts& facts = request.facts;
  ALLOT_ASSIGN(facts.account, choose_account(rules, application));
  settle_accounting_group(rules, admission);
  ALLOT_TRY(enter_reservation(rules, application, now, facts));
  request.reservation_groups = groups_in_magnetic_reservations(rules, application.groups);
  ALLOT_ASSIGN(std::vector<std::string> partitions, choose_partitions(rules, request));
  facts.partition = partitions.front();
  ALLOT_ASSIGN(facts.qos, choose_qos(rules, facts));
  if (const Qos* qos = rules.qos(facts.qos); qos != nullptr && qos->requires_reservation && facts.reservation.empty())
    return fail("QoS {} is only for jobs in a reservation", qos->name);
  if (request.burst_buffer > Amount{} && rules.policy().settings.accounting.burst_buffer.empty())
    return fail("the pool has no burst buffer");
  ALLOT_TRY(apply_template(rules, application, admission));
  return partitions;
}

}  // namespace

std::vector<std::string> mistyped_token_warnings(const Settings& settings, const Tres& tokens) {
  std::vector<std::string> warnings;
  for (const auto& [resource, amount] : tokens) {
    const std::string name = resource.substr(kTokenPrefix.size());
    const bool has_group =
        name.find('.') != std::string::npos && settings.tokens.group_defaults.contains(name.substr(0, name.find('.')));
    if (has_group || settings.tokens.limits.contains(name)) continue;
    if (const auto near = nearest_word(name, names_in(settings.tokens.limits)))
      warnings.push_back(fmt::format("no limit is named '{}'; did you mean {}?", name, *near));
  }
  return warnings;
}

Admission admit(const Rulebook& rules, const Application& application, WallTime now) {
  Admission admission{.request = application.request};
  const auto partitions = fill_in_facts(rules, application, now, admission);
  if (!partitions) return {to_refusal(partitions.error())};

  // Of a list of partitions the job keeps those that take it, unless all must.
  const bool all_must = rules.policy().settings.accounting.enforce_part_limits == PartLimits::all;
  const Request asked = std::move(admission.request);
  std::vector<std::string> kept;
  std::optional<Refusal> first_refusal;
  std::vector<std::string> obstacles;
  for (const std::string& partition : *partitions) {
    Request terms = terms_in(rules, asked, partition, now);
    Verdict verdict = judge_choices(rules, terms, application, now);
    if (verdict.refusal) {
      if (all_must) return {std::move(verdict.refusal)};
      admission.warnings.push_back(fmt::format("partition {} is left out: {}", partition, verdict.refusal->message));
      if (!first_refusal) first_refusal = std::move(verdict.refusal);
      continue;
    }
    if (kept.empty() || verdict.obstacles.empty()) obstacles = std::move(verdict.obstacles);
    admission.needs_pool_counts = admission.needs_pool_counts || verdict.needs_pool_counts;
    if (kept.empty()) admission.request = std::move(terms);
    kept.push_back(partition);
  }
  if (kept.empty()) return {std::move(first_refusal)};

  admission.request.other_partitions.assign(kept.begin() + 1, kept.end());
  for (const std::string& obstacle : obstacles)
    admission.warnings.push_back("this job can never run as it is: " + obstacle);
  warn_of_mistyped_tokens(rules.policy().settings, admission);
  return admission;
}

}  // namespace allot::config
