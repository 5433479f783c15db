#include "schema/resources/slot_match.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "schema/base/text.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/features.h"
#include "schema/resources/spread.h"

namespace allot {
namespace {

std::optional<std::string> name_mismatch(const Request& request, const Machine& machine) {
  const bool only_required = std::ssize(request.required_nodes) >= most_machines_of(request);
  if (only_required && !contains(request.required_nodes, machine.name)) {
    return "the name " + join(request.required_nodes, " or ");
  }
  if (contains(request.excluded_nodes, machine.name)) return "a name other than " + join(request.excluded_nodes);
  if (!request.allowed_nodes.empty() && !contains(request.allowed_nodes, machine.name)) {
    return "a name that the job's template allows";
  }
  const auto featured = has_features(request.features, machine.features);
  if (!featured || !*featured) return "the features " + request.features;
  return std::nullopt;
}

std::optional<std::string> size_mismatch(const Request& request, const Slot& slot) {
  for (const auto& [resource, amount] : request.per_machine) {
    if (amount > amount_of(slot.capacity, resource)) return describe_amount(resource, amount);
  }
  const Amount shards = amount_of(request.per_machine, kShardResource);
  if (shards == Amount{} || request.per_machine.contains("gres/gpu")) return std::nullopt;
  const std::vector<int64_t> of_each = shards_of_gpus(slot);
  if (of_each.empty() || std::ranges::max(of_each) >= shards.ceil()) return std::nullopt;
  return fmt::format("{} shards of one GPU", to_string(shards));
}

// Of the machines that suit the job, the most that it may take, and how many of its units they hold.
std::pair<int64_t, int64_t> largest_spread(const Request& request, const Spread& spread,
                                           const std::vector<const Machine*>& suitable, const std::string& features) {
  std::vector<int64_t> held;
  for (const Machine* machine : suitable) {
    if (const auto featured = has_features(features, machine->features); !featured || !*featured) continue;
    int64_t& units = held.emplace_back();
    for (const Slot& slot : machine->slots) units = std::max(units, units_within(request, slot.capacity));
    if (spread.units_per_machine > 0) units = std::min(units, spread.units_per_machine);
  }
  std::ranges::sort(held, std::greater{});
  if (spread.max_machines > 0 && std::ssize(held) > spread.max_machines) held.resize(spread.max_machines);
  return {std::ssize(held), std::accumulate(held.begin(), held.end(), int64_t{0})};
}

std::optional<std::string> why_never_spreads(const Request& request, const Spread& spread,
                                             const std::vector<const Machine*>& suitable) {
  std::vector<std::string> choices = feature_choices(request.features);
  const std::string_view alike = choices.empty() ? "" : " with one of its features in common";
  if (choices.empty()) choices.emplace_back();
  int64_t most_machines = 0;
  int64_t most_units = 0;
  for (const std::string& choice : choices) {
    const auto [machines, units] = largest_spread(request, spread, suitable, choice);
    most_machines = std::max(most_machines, machines);
    if (machines >= spread.min_machines) most_units = std::max(most_units, units);
  }
  if (most_machines < spread.min_machines)
    return fmt::format("it asks for {} machines, and only {}{} could hold it", spread.min_machines, most_machines,
                       alike);
  if (most_units >= spread.units) return std::nullopt;
  return fmt::format("it has {}, and the machines that it may take{} have room for {}",
                     units_in_words(spread, spread.units), alike, most_units * std::max(spread.tasks_in_unit, 1));
}

}  // namespace

std::vector<int64_t> shards_of_gpus(const Slot& slot) {
  std::vector<std::string> sources;  // for each GPU, the resource that its shards count under
  for (const Device& device : slot.devices) {
    if (device.resource != "gres/gpu") continue;
    const std::string typed = fmt::format("{}:{}", kShardResource, device.type);
    sources.emplace_back(slot.capacity.contains(typed) ? std::string_view(typed) : kShardResource);
  }
  std::map<std::string, int64_t> left{{std::string(kShardResource), amount_of(slot.capacity, kShardResource).floor()}};
  for (const std::string& source : sources) {
    if (left.emplace(source, amount_of(slot.capacity, source).floor()).second)
      left[std::string(kShardResource)] -= left[source];
  }
  std::vector<int64_t> shards;
  for (auto source = sources.begin(); source != sources.end(); ++source) {
    const int64_t sharers = std::count(source, sources.end(), *source);
    shards.push_back((left[*source] + sharers - 1) / sharers);
    left[*source] -= shards.back();
  }
  return shards;
}

bool allows_machine(const Request& request, const Machine& machine) {
  return !name_mismatch(request, machine);
}

std::optional<std::string> hardware_mismatch(const Request& request, const Machine& machine) {
  if (auto mismatch = name_mismatch(request, machine)) return mismatch;
  std::optional<std::string> mismatch = "a slot";
  for (const Slot& slot : machine.slots) {
    mismatch = size_mismatch(request, slot);
    if (!mismatch) break;
  }
  return mismatch;
}

std::optional<std::string> why_never_fits(const Request& request, const std::vector<const Machine*>& machines) {
  if (machines.empty()) return "there is no machine for it";
  std::map<std::string, int> lacking;
  std::vector<const Machine*> fitting;
  for (const Machine* machine : machines) {
    if (const auto mismatch = hardware_mismatch(request, *machine)) {
      ++lacking[*mismatch];
    } else {
      fitting.push_back(machine);
    }
  }
  const int64_t suitable = std::ssize(fitting);
  if (request.spread && suitable > 0) return why_never_spreads(request, *request.spread, fitting);
  if (suitable >= std::max(request.machines, 1)) return std::nullopt;
  if (suitable > 0)
    return fmt::format("it asks for {} machines, and only {} could hold it", request.machines, suitable);
  std::vector<std::string> lacks;
  lacks.reserve(lacking.size());
  for (const auto& entry : lacking) lacks.push_back(entry.first);
  return "no machine has " + join(lacks, " and ");
}

std::string within_partition(const JobFacts& facts, size_t partitions, const std::string& sentence) {
  return partitions > 1 ? fmt::format("in partition {}, {}", facts.partition, sentence) : sentence;
}

}  // namespace allot
