#include "submit/core/job_request.h"

#include <array>
#include <cmath>

#include "schema/amount.h"
#include "schema/features.h"
#include "schema/limit_list.h"
#include "submit/core/match_macros.h"

namespace allot::submit {
namespace {

constexpr std::string_view kRequestPrefix = "Request";
constexpr int64_t kMostMachines = 100'000;
constexpr int64_t kLongestTimeLimit = int64_t{100} * 366 * 24 * 3600;
constexpr std::array kPriorityLevels{"Lowest", "BelowNormal", "Normal", "AboveNormal", "Highest"};

Result<std::optional<Amount>> requested_amount(const Ad& ad, std::string_view name) {
  const classad::Expr* expr = given(ad, name);
  if (expr == nullptr) return std::optional<Amount>();
  const auto number = ad.get_real(name);
  const auto amount = number ? amount_from(*number) : std::nullopt;
  if (!amount) return fail("{} = {} must be a number from 0 to {}", name, expr->unparse(), kLargestAmount.floor());
  return amount;
}

Status add_standard_resources(const Ad& ad, Request& request) {
  ALLOT_ASSIGN(const auto asked_cpus, requested_amount(ad, attr::kRequestCpus));
  const Amount cpus = asked_cpus.value_or(Amount::whole(1));
  if (cpus == Amount{}) return fail("{} must be more than 0", attr::kRequestCpus);
  request.per_machine["cpu"] = cpus;

  ALLOT_ASSIGN(auto memory, requested_amount(ad, attr::kMemoryPerCpu));
  if (memory) {
    memory = amount_from(memory->real() * cpus.real());
    if (!memory) return fail("{} times {} is more memory than can be asked for", attr::kMemoryPerCpu, to_string(cpus));
  } else {
    ALLOT_ASSIGN(memory, requested_amount(ad, attr::kRequestMemory));
  }
  if (memory && *memory > Amount{}) request.per_machine["mem"] = Amount::whole(memory->ceil());
  const bool asked_memory = memory && !is_defaulted(ad, attr::kRequestMemory);
  request.all_memory = asked_memory && memory == Amount{} && dialect_of(ad) == JobDialect::slurm;
  request.default_memory = !request.all_memory && (!asked_memory || memory == Amount{});
  // Admission puts the default in the place of a plain 0. One that an expression gives later would be free of charge.
  for (const attr::Name name : {attr::kMemoryPerCpu, attr::kRequestMemory}) {
    const classad::Expr* expr = given(ad, name);
    if (request.default_memory && expr != nullptr && expr->literal() == nullptr)
      return fail("{} = {} must be more than 0", name, expr->unparse());
  }

  ALLOT_ASSIGN(const auto disk, requested_amount(ad, attr::kRequestDisk));
  if (disk && *disk > Amount{}) request.per_machine["disk"] = Amount::whole(disk->ceil());
  return {};
}

Status add_machine_resources(const Ad& ad, Tres& resources) {
  for (const Ad* layer = &ad; layer != nullptr; layer = layer->parent().get()) {
    const auto& own = layer->own();
    for (auto at = own.upper_bound(kRequestPrefix); at != own.end() && istarts_with(at->first, kRequestPrefix); ++at) {
      std::string name = to_lower(std::string_view(at->first).substr(kRequestPrefix.size()));
      if (name == "cpus" || name == "memory" || name == "disk") continue;
      // A text, such as RequestId = "a7", is the user's own attribute.
      if (name != "gpus" && ad.get(at->first).as_string() != nullptr) continue;
      ALLOT_ASSIGN(const auto amount, requested_amount(ad, at->first));
      if (name == "gpus") name = "gpu";
      if (amount && *amount > Amount{}) resources[std::string(kGresPrefix) + name] = Amount::whole(amount->ceil());
    }
  }
  return {};
}

Status add_typed_resources(const Ad& ad, Tres& resources) {
  Tres typed;
  for (const std::string& item : split_list(to_lower(text_of(ad, attr::kGres)), ",")) {
    auto words = split_exact(item, ':');
    const auto count = words.size() > 1 ? parse_integer(words.back()) : std::nullopt;
    if (count) words.pop_back();
    if (words.size() > 2 || words.front().empty() || words.back().empty() || count.value_or(1) < 0 ||
        count.value_or(1) > kLargestAmount.floor()) {
      return fail("{}: '{}' is not NAME[:TYPE]:COUNT", attr::kGres, item);
    }
    if (count == 0) continue;
    const std::string name = fmt::format("{}{}", kGresPrefix, words.front());
    typed[name] += Amount::whole(count.value_or(1));
    if (words.size() == 2) typed[fmt::format("{}:{}", name, words.back())] += Amount::whole(count.value_or(1));
  }
  for (const auto& [name, amount] : typed) resources[name] = amount;
  return {};
}

void copy_for_matching(const Ad& ad, std::string_view name, AdText& copy) {
  const classad::Expr* expr = given(ad, name);
  if (expr == nullptr || is_secret(name)) return;
  if (std::any_of(copy.begin(), copy.end(), [&](const auto& entry) { return iequals(entry.first, name); })) return;
  copy.emplace(name, expr->unparse());
  if (expr->literal() != nullptr) return;
  if (expr->has_hidden_references()) {
    for (const auto& entry : ad.flattened()) copy_for_matching(ad, entry.first, copy);
  }
  for (const classad::Reference& reference : expr->references()) {
    if (reference.scope != classad::Scope::target) copy_for_matching(ad, reference.name, copy);
  }
}

Status add_tokens(const Ad& ad, Request& request) {
  const classad::Expr* expr = given(ad, attr::kConcurrencyLimits);
  if (expr == nullptr) return {};
  if (expr->literal() == nullptr && !ad.references_of(*expr).target.empty()) {
    request.tokens_depend_on_machine = true;
    copy_for_matching(ad, attr::kConcurrencyLimits, request.ad);
    return {};
  }
  const classad::Value value = ad.get(attr::kConcurrencyLimits);
  if (value.is_undefined()) return {};
  if (value.as_string() == nullptr) {
    return fail("{} = {} must be a string, such as \"db:2\"", attr::kConcurrencyLimits, expr->unparse());
  }
  ALLOT_ASSIGN(request.tokens, parse_limit_list(*value.as_string()));
  request.ad.emplace(attr::kConcurrencyLimits, value.unparse());
  return {};
}

std::vector<std::string> later_partitions(const Ad& ad) {
  std::vector<std::string> partitions = split_list(text_of(ad, attr::kPartition));
  if (!partitions.empty()) partitions.erase(partitions.begin());
  return partitions;
}

Status add_placement(const Ad& ad, Request& request) {
  const int64_t machines = given(ad, attr::kNumNodes) != nullptr ? number_of(ad, attr::kNumNodes) : 1;
  if (machines < 1 || machines > kMostMachines) {
    return fail("{} = {} must be from 1 to {}", attr::kNumNodes, ad.get(attr::kNumNodes).unparse(), kMostMachines);
  }
  request.machines = static_cast<int32_t>(machines);
  request.exclusive = flag_of(ad, attr::kExclusive);
  request.default_exclusive = request.exclusive && is_defaulted(ad, attr::kExclusive);
  request.features = text_of(ad, given(ad, attr::kAllowedFeatures) ? attr::kAllowedFeatures : attr::kFeatures);
  if (!request.features.empty()) ALLOT_TRY(feature_names(request.features));
  request.required_nodes = split_list(text_of(ad, attr::kRequiredNodes));
  request.excluded_nodes = split_list(text_of(ad, attr::kExcludedNodes));
  request.allowed_nodes = split_list(text_of(ad, attr::kAllowedNodes));
  request.other_partitions = later_partitions(ad);
  return {};
}

}  // namespace

JobFacts facts_of(const Ad& ad) {
  const std::vector<std::string> partitions = split_list(text_of(ad, attr::kPartition));
  JobFacts facts{.user = text_of(ad, attr::kOwner),
                 .account = text_of(ad, attr::kAccount),
                 .qos = text_of(ad, attr::kQos),
                 .partition = partitions.empty() ? "" : partitions.front(),
                 .resource_pool = text_of(ad, attr::kResourcePool),
                 .reservation = text_of(ad, attr::kReservation),
                 .accounting_group = text_of(ad, attr::kFairShareGroup)};
  if (const int64_t limit = number_of(ad, attr::kTimeLimit); limit > 0) {
    facts.time_limit = Seconds(std::min(limit, kLongestTimeLimit));
  }
  return facts;
}

JobFacts queued_facts_of(const Ad& ad) {
  JobFacts facts = facts_of(ad);
  facts.time_limit.reset();
  facts.also_queued_in = later_partitions(ad);
  return facts;
}

bool is_defaulted(const Ad& ad, attr::Name name) {
  const std::string names = text_of(ad, attr::kDefaulted);
  return fmt::format(",{},", names).find(fmt::format(",{},", name)) != std::string::npos;
}

Result<Request> request_of(const Ad& ad, const MatchNames& read_by_machines) {
  Request request{.facts = facts_of(ad), .wants_slot_ad = has_match_macros(ad)};
  ALLOT_TRY(requested_amount(ad, attr::kTimeLimit));
  request.default_time = request.facts.time_limit && is_defaulted(ad, attr::kTimeLimit);
  ALLOT_TRY(add_standard_resources(ad, request));
  ALLOT_TRY(add_machine_resources(ad, request.per_machine));
  ALLOT_TRY(add_typed_resources(ad, request.per_machine));
  ALLOT_TRY(add_tokens(ad, request));
  ALLOT_TRY(add_placement(ad, request));

  const std::string level = text_of(ad, attr::kPriorityLevel);
  for (size_t i = 0; i < kPriorityLevels.size(); ++i) {
    if (iequals(level, kPriorityLevels[i])) request.priority_level = static_cast<int32_t>(i) - 2;
  }

  copy_for_matching(ad, attr::kRequirements, request.ad);
  copy_for_matching(ad, attr::kRank, request.ad);
  for (const std::string& name : read_by_machines.names) copy_for_matching(ad, name, request.ad);
  if (read_by_machines.all) {
    for (const auto& entry : ad.flattened()) copy_for_matching(ad, entry.first, request.ad);
  }
  return request;
}

}  // namespace allot::submit
