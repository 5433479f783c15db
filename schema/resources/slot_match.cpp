#include "schema/resources/slot_match.h"

#include <algorithm>
#include <map>

#include "schema/base/text.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/features.h"

namespace allot {
namespace {

std::optional<std::string> name_mismatch(const Request& request, const Machine& machine) {
  const bool only_required = std::ssize(request.required_nodes) >= std::max(request.machines, 1);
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
  return std::nullopt;
}

}  // namespace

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
  int suitable = 0;
  for (const Machine* machine : machines) {
    if (const auto mismatch = hardware_mismatch(request, *machine)) {
      ++lacking[*mismatch];
    } else {
      ++suitable;
    }
  }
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
