#include "config/rules/admission.h"

#include <algorithm>

#include "config/accounts/tree.h"
#include "config/rules/access.h"
#include "config/rules/limit_fields.h"
#include "schema/amount.h"
#include "schema/blocker_text.h"
#include "schema/units.h"

namespace allot::config {
namespace {

Refusal plain_refusal(const Error& error) {
  return {error.message, error.retry_may_help};
}

std::optional<Seconds> partition_max_time(const Rulebook& rules, const JobFacts& facts) {
  const PartitionSpec* partition = rules.partition(facts.partition);
  const Qos* qos = rules.qos(facts.qos);
  if (partition == nullptr || (qos != nullptr && qos->partition_time_limit)) return std::nullopt;
  return partition->max_time;
}

// The partition's default, cut to the tightest cap on one job's time: a job is not refused for what it never asked.
std::optional<Seconds> default_time_limit(const Rulebook& rules, const Request& request, WallTime now) {
  const JobFacts& facts = request.facts;
  const PartitionSpec* partition = rules.partition(facts.partition);
  std::optional<Seconds> limit = partition == nullptr ? std::nullopt : partition->default_time;
  const auto tighten = [&](Seconds cap) {
    if (cap > Seconds{0}) limit = std::min(limit.value_or(cap), cap);
  };
  tighten(partition_max_time(rules, facts).value_or(Seconds{0}));
  const Tres charge = rules.least_charge(request, facts.partition);
  for (const Rule& rule : rules.rules_for(facts, charge, now)) {
    if (rule.kind != RuleKind::bound || rule.wanted || !rule.maximum) continue;
    const double per_second = rule.resource == "seconds" ? 1 : amount_of(charge, rule.resource).real() / 60;
    tighten(Seconds{static_cast<int64_t>(std::min(rule.maximum->real() / per_second + 1e-6, kLargestAmount.real()))});
  }
  return limit;
}

Status check_memory_caps(const Rulebook& rules, const Request& request) {
  const JobSettings& pool = rules.policy().settings.jobs;
  const PartitionSpec* partition = rules.partition(request.facts.partition);
  const bool own = partition != nullptr && (partition->max_mem_per_cpu || partition->max_mem_per_node);
  const std::optional<int64_t> per_cpu = own ? partition->max_mem_per_cpu : pool.max_mem_per_cpu;
  const std::optional<int64_t> per_node = own ? partition->max_mem_per_node : pool.max_mem_per_node;
  const Amount memory = amount_of(request.per_machine, "mem");
  const auto in_words = [](int64_t mib) { return format_size(mib, SizeUnit::mib); };
  if (per_node && *per_node > 0 && memory.ceil() > *per_node)
    return fail("the job needs {} of memory, and MaxMemPerNode is {}", in_words(memory.ceil()), in_words(*per_node));
  if (!per_cpu || *per_cpu <= 0 || request.exclusive) return {};
  const int64_t cpus = (memory.ceil() + *per_cpu - 1) / *per_cpu;
  if (cpus <= amount_of(request.per_machine, "cpu").ceil()) return {};
  return fail("MaxMemPerCPU is {}, so {} of memory needs {} CPUs", in_words(*per_cpu), in_words(memory.ceil()), cpus);
}

// What the job waits for, or under EnforcePartLimits is refused for.
Status check_partition_bounds(const Rulebook& rules, const Request& request) {
  const PartitionSpec* partition = rules.partition(request.facts.partition);
  if (partition == nullptr) return {};
  const auto most = partition_max_time(rules, request.facts);
  if (most && request.facts.time_limit && *request.facts.time_limit > *most) {
    return fail("the time limit {} is above the MaxTime of partition {}, {}",
                format_duration(*request.facts.time_limit), partition->name, format_duration(*most));
  }
  if (partition->max_nodes && request.machines > *partition->max_nodes)
    return fail("the job needs {} machines, and partition {} has MaxNodes={}", request.machines, partition->name,
                *partition->max_nodes);
  if (std::max(request.machines, 1) < partition->min_nodes)
    return fail("partition {} is for jobs on {} machines or more", partition->name, partition->min_nodes);
  return {};
}

struct Verdict {
  std::optional<Refusal> refusal;
  std::vector<std::string> obstacles;  // why it could never start there
  bool needs_pool_counts = false;
};

Verdict judge_in_partition(const Rulebook& rules, const Request& request, const Application& application,
                           WallTime now) {
  Verdict verdict;
  Status allowed = check_partition_access(rules, request.facts, application.groups);
  if (allowed) allowed = check_memory_caps(rules, request);
  if (!allowed) return {plain_refusal(allowed.error())};
  if (const Status fits = check_partition_bounds(rules, request); !fits) {
    if (rules.policy().settings.accounting.enforce_part_limits != PartLimits::no) return {plain_refusal(fits.error())};
    verdict.obstacles.push_back(fits.error().message);
  }
  for (const Rule& rule : rules.rules_for(request.facts, rules.least_charge(request, request.facts.partition), now)) {
    if (auto refusal = check_submission(rule, {}, application.count)) return {std::move(refusal)};
    if (rule.maximum && rule.breach == Breach::refuse_if_full) verdict.needs_pool_counts = true;
    if (const auto blocker = check(rule, {}); blocker && blocker->never)
      verdict.obstacles.push_back(describe(*blocker));
  }
  return verdict;
}

void warn_of_mistyped_tokens(const Settings& settings, Admission& admission) {
  for (const auto& [resource, amount] : admission.request.tokens) {
    const std::string name = resource.substr(kTokenPrefix.size());
    const bool has_group =
        name.find('.') != std::string::npos && settings.tokens.group_defaults.contains(name.substr(0, name.find('.')));
    if (has_group || settings.tokens.limits.contains(name)) continue;
    if (const auto near = nearest_word(name, names_in(settings.tokens.limits)))
      admission.warnings.push_back(fmt::format("no limit is named '{}'; did you mean {}?", name, *near));
  }
}

// Returns the partitions to try. The first is also in the facts.
Result<std::vector<std::string>> fill_in_facts(const Rulebook& rules, const Application& application, WallTime now,
                                               Admission& admission) {
  Request& request = admission.request;
  JobFacts& facts = request.facts;
  ALLOT_ASSIGN(facts.account, choose_account(rules, application));
  ALLOT_TRY(enter_reservation(rules, application, now, facts));
  ALLOT_ASSIGN(std::vector<std::string> partitions, choose_partitions(rules, request));
  facts.partition = partitions.front();
  ALLOT_ASSIGN(facts.qos, choose_qos(rules, facts));
  if (const Qos* qos = rules.qos(facts.qos); qos != nullptr && qos->requires_reservation && facts.reservation.empty())
    return fail("QoS {} is only for jobs in a reservation", qos->name);
  ALLOT_TRY(apply_template(rules, application, admission));
  if (!facts.time_limit) facts.time_limit = default_time_limit(rules, request, now);
  return partitions;
}

}  // namespace

Admission admit(const Rulebook& rules, const Application& application, WallTime now) {
  Admission admission{.request = application.request};
  const auto partitions = fill_in_facts(rules, application, now, admission);
  if (!partitions) return {plain_refusal(partitions.error())};

  // Of a list of partitions the job keeps those that take it, unless all must.
  const bool all_must = rules.policy().settings.accounting.enforce_part_limits == PartLimits::all;
  Request& request = admission.request;
  std::vector<std::string> kept;
  std::optional<Refusal> first_refusal;
  std::vector<std::string> obstacles;
  for (const std::string& partition : *partitions) {
    request.facts.partition = partition;
    Verdict verdict = judge_in_partition(rules, request, application, now);
    if (verdict.refusal) {
      if (all_must) return {std::move(verdict.refusal)};
      admission.warnings.push_back(fmt::format("partition {} is left out: {}", partition, verdict.refusal->message));
      if (!first_refusal) first_refusal = std::move(verdict.refusal);
      continue;
    }
    if (kept.empty() || verdict.obstacles.empty()) obstacles = std::move(verdict.obstacles);
    admission.needs_pool_counts = admission.needs_pool_counts || verdict.needs_pool_counts;
    kept.push_back(partition);
  }
  if (kept.empty()) return {std::move(first_refusal)};

  request.facts.partition = kept.front();
  request.other_partitions.assign(kept.begin() + 1, kept.end());
  if (const PartitionSpec* spec = rules.partition(kept.front()); spec != nullptr && spec->exclusive)
    request.exclusive = true;
  for (const std::string& obstacle : obstacles)
    admission.warnings.push_back("this job can never run as it is: " + obstacle);
  warn_of_mistyped_tokens(rules.policy().settings, admission);
  return admission;
}

}  // namespace allot::config
