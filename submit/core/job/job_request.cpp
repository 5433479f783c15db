#include "submit/core/job/job_request.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "schema/jobs/container.h"
#include "schema/resources/amount.h"
#include "schema/resources/features.h"
#include "schema/resources/gres.h"
#include "schema/resources/limit_list.h"
#include "schema/resources/request_check.h"
#include "schema/resources/slot_match.h"
#include "schema/resources/spread.h"
#include "submit/core/job/job_spread.h"
#include "submit/core/job/match_macros.h"

namespace allot::submit {
namespace {

constexpr std::string_view kRequestPrefix = "Request";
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
  if (memory > Amount{}) request.memory_per_cpu = memory;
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
  ALLOT_ASSIGN(const auto buffer, requested_amount(ad, attr::kBurstBufferSize));
  request.burst_buffer = Amount::whole(buffer.value_or(Amount{}).ceil());
  return {};
}

// Rounded up, but not for the error of arithmetic such as 0.1 * 30.
int64_t units_for(double count) {
  return static_cast<int64_t>(std::ceil(count - 1e-9));
}

// Less than one GPU is a part of one. Anything else is given out whole.
Amount amount_given(std::string_view name, double count) {
  if (name != "gpu" || count >= 1 || units_for(count) == 0) return Amount::whole(units_for(count));
  return std::max(amount_from(count).value_or(Amount{}), Amount{1});
}

std::string resource_asked_by(std::string_view attribute) {
  const std::string name = to_lower(attribute.substr(kRequestPrefix.size()));
  return name == "gpus" ? "gpu" : name;
}

// A part of a GPU cannot be added to other GPUs.
Amount amount_given(const GresItem& item, const std::vector<std::string>& list) {
  const auto is_gpu_item = [](const std::string& text) { return iequals(split_exact(text, ':').front(), "gpu"); };
  return item.name == "gpu" && std::ranges::count_if(list, is_gpu_item) == 1 && item.count < Amount::whole(1)
             ? item.count
             : Amount::whole(item.count.ceil());
}

// The attributes that ask for one of a machine's own resources: RequestGpus, RequestScratch.
Names machine_resource_attributes(const Ad& ad) {
  Names names;
  for (const Ad* layer = &ad; layer != nullptr; layer = layer->parent().get()) {
    const auto& own = layer->own();
    for (auto at = own.upper_bound(kRequestPrefix); at != own.end() && istarts_with(at->first, kRequestPrefix); ++at) {
      const std::string name = to_lower(std::string_view(at->first).substr(kRequestPrefix.size()));
      if (name == "cpus" || name == "memory" || name == "disk" || given(ad, at->first) == nullptr) continue;
      // A text, such as RequestId = "a7", is the user's own attribute.
      if (name == "gpus" || ad.get(at->first).as_string() == nullptr) names.insert(at->first);
    }
  }
  return names;
}

Status add_machine_resources(const Ad& ad, Tres& resources) {
  for (const std::string& attribute : machine_resource_attributes(ad)) {
    const double count = ad.get_real(attribute).value_or(-1);
    if (!(count >= 0 && count <= kLargestGres.real()))
      return fail("{} = {} must be a number from 0 to {}", attribute, given(ad, attribute)->unparse(),
                  kLargestGres.floor());
    const std::string name = resource_asked_by(attribute);
    if (const Amount amount = amount_given(name, count); amount > Amount{})
      resources[std::string(kGresPrefix) + name] = amount;
  }
  return {};
}

Status add_typed_resources(const Ad& ad, Tres& resources) {
  Tres typed;
  const std::vector<std::string> list = split_list(text_of(ad, attr::kGres), ",");
  for (const std::string& text : list) {
    const Result<GresItem> item = parse_gres_item(text);
    if (!item) return located(attr::kGres, item.error());
    const Amount count = amount_given(*item, list);
    if (count == Amount{}) continue;
    const std::string name = std::string(kGresPrefix) + item->name;
    if ((typed[name] += count) > kLargestGres)
      return fail("{}: the counts of {} add up to too much", attr::kGres, item->name);
    if (!item->type.empty()) typed[name + ":" + item->type] += count;
  }
  for (const auto& [name, amount] : typed) resources[name] = amount;
  return {};
}

// The scheduler takes nothing for the shards of a job that has GPUs, so those GPUs must be whole.
void round_gpus_beside_shards(Tres& resources) {
  if (!resources.contains(kShardResource)) return;
  for (auto& [name, amount] : resources) {
    if (name == "gres/gpu" || name.starts_with("gres/gpu:")) amount = Amount::whole(amount.ceil());
  }
}

// Copies the attributes, and all that they refer to.
void copy_for_matching(const Ad& ad, std::vector<std::string> names, AdText& copy) {
  Names seen;
  for (const auto& entry : copy) seen.insert(entry.first);
  bool has_all = false;
  for (size_t next = 0; next < names.size(); ++next) {
    const classad::Expr* expr = given(ad, names[next]);
    if (expr == nullptr || attr::has_trait(names[next], attr::kPrivate) || !seen.insert(names[next]).second) continue;
    copy.emplace(names[next], expr->unparse());
    if (expr->literal() != nullptr) continue;
    if (expr->has_hidden_references() && !std::exchange(has_all, true)) {
      for (const auto& entry : ad.flattened()) names.push_back(entry.first);
    }
    for (classad::Reference& reference : expr->references()) {
      if (reference.scope != classad::Scope::target && ad.contains(reference.name))
        names.push_back(std::move(reference.name));
    }
  }
}

Status add_tokens(const Ad& ad, Request& request) {
  const classad::Expr* expr = given(ad, attr::kConcurrencyLimits);
  if (expr == nullptr) return {};
  if (expr->literal() == nullptr && !ad.references_of(*expr).target.empty()) {
    request.tokens_depend_on_machine = true;
    copy_for_matching(ad, {std::string(attr::kConcurrencyLimits)}, request.ad);
    return {};
  }
  const classad::Value value = ad.get(attr::kConcurrencyLimits);
  if (value.is_undefined()) return {};
  if (value.as_string() == nullptr) {
    return fail("{} = {} must be a string, such as \"db:2\"", attr::kConcurrencyLimits, expr->unparse());
  }
  ALLOT_ASSIGN(std::vector<Tres> choices, parse_limit_choices(*value.as_string()));
  request.tokens = std::move(choices.front());
  for (size_t i = 1; i < choices.size(); ++i) request.other_tokens.push_back({std::move(choices[i])});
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
  request.excluded_nodes = split_list(text_of(ad, attr::kExcludedNodes) + "," + text_of(ad, attr::kAvoidedNodes));
  request.allowed_nodes = split_list(text_of(ad, attr::kAllowedNodes));
  request.other_partitions = later_partitions(ad);
  return {};
}

}  // namespace

std::string resource_pool_of(const Ad& ad) {
  return text_of(ad, given(ad, attr::kResourcePoolId) != nullptr ? attr::kResourcePoolId : attr::kResourcePool);
}

JobFacts facts_of(const Ad& ad) {
  const std::vector<std::string> partitions = split_list(text_of(ad, attr::kPartition));
  JobFacts facts{.user = text_of(ad, attr::kOwner),
                 .account = text_of(ad, attr::kAccount),
                 .qos = text_of(ad, attr::kQos),
                 .partition = partitions.empty() ? "" : partitions.front(),
                 .resource_pool = resource_pool_of(ad),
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
  facts.job_template = text_of(ad, attr::kJobTemplate);
  facts.also_queued_in = later_partitions(ad);
  // A job that runs keeps its place in the others, as it may be requeued.
  for (std::string& choice : split_list(text_of(ad, attr::kPartitionChoices))) {
    if (choice != facts.partition) facts.also_queued_in.push_back(std::move(choice));
  }
  return facts;
}

bool is_defaulted(const Ad& ad, attr::Name name) {
  const std::string names = text_of(ad, attr::kDefaulted);
  return fmt::format(",{},", names).find(fmt::format(",{},", name)) != std::string::npos;
}

std::vector<std::string> rounding_warnings(const Ad& ad) {
  std::vector<std::string> warnings;
  const auto check = [&](const std::string& asked, double count) {
    if (static_cast<double>(units_for(count)) - count < 1e-9) return;
    warnings.push_back(fmt::format("{} is rounded up to {}, as it is given out whole", asked, units_for(count)));
  };
  for (const std::string& attribute : machine_resource_attributes(ad)) {
    const double count = ad.get_real(attribute).value_or(0);
    if (resource_asked_by(attribute) != "gpu" || count > 1) check(fmt::format("{} = {}", attribute, count), count);
  }
  const std::vector<std::string> list = split_list(text_of(ad, attr::kGres), ",");
  for (const std::string& text : list) {
    if (const auto item = parse_gres_item(text); item && amount_given(*item, list) != item->count)
      check(fmt::format("{}: {}", attr::kGres, text), item->count.real());
  }
  return warnings;
}

Result<Request> request_of(const Ad& ad, const MatchNames& read_by_machines) {
  Request request{.facts = facts_of(ad), .wants_slot_ad = has_match_macros(ad)};
  ALLOT_TRY(requested_amount(ad, attr::kTimeLimit));
  request.default_time = request.facts.time_limit && is_defaulted(ad, attr::kTimeLimit);
  ALLOT_TRY(add_standard_resources(ad, request));
  ALLOT_TRY(add_machine_resources(ad, request.per_machine));
  ALLOT_TRY(add_typed_resources(ad, request.per_machine));
  round_gpus_beside_shards(request.per_machine);
  // No default bears on the CPUs of other jobs, whose requests are better left alike.
  if (request.per_machine.contains("gres/gpu")) {
    ALLOT_ASSIGN(request.least_cpus, requested_amount(ad, attr::kMinCpusPerNode));
  }
  ALLOT_TRY(add_tokens(ad, request));
  ALLOT_TRY(add_placement(ad, request));
  ALLOT_ASSIGN(request.spread, spread_of(ad, request));
  request.reservation_groups = split_list(text_of(ad, attr::kReservationGroups), ",");

  const std::string level = text_of(ad, attr::kPriorityLevel);
  for (size_t i = 0; i < kPriorityLevels.size(); ++i) {
    if (iequals(level, kPriorityLevels[i])) request.priority_level = static_cast<int32_t>(i) - 2;
  }

  std::vector<std::string> matched{std::string(attr::kRequirements), std::string(attr::kRank)};
  if (request.per_machine.contains("gres/gpu") || request.per_machine.contains(kShardResource))
    matched.emplace_back(attr::kRequireGpus);
  matched.insert(matched.end(), read_by_machines.names.begin(), read_by_machines.names.end());
  if (read_by_machines.all) {
    for (const auto& entry : ad.flattened()) matched.push_back(entry.first);
  }
  copy_for_matching(ad, std::move(matched), request.ad);
  ALLOT_TRY(require_container_runtime(ad, request.ad));
  ALLOT_TRY(check_request(request));
  return request;
}

}  // namespace allot::submit
