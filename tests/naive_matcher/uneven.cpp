#include "tests/naive_matcher/uneven.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::naive {
namespace {

int64_t units_held_by(const Request& request, const Machine& machine) {
  const Spread spread = request.spread.value_or(Spread{});
  const int64_t most = spread.units_per_machine > 0 ? spread.units_per_machine : std::max<int64_t>(spread.units, 1);
  const auto is_there = [&](const auto& entry) {
    return entry.second <= amount_of(machine.slots.front().capacity, entry.first);
  };
  int64_t units = 0;
  while (units < most && std::ranges::all_of(uneven_share(request, units + 1), is_there)) ++units;
  return units;
}

}  // namespace

Tres uneven_share(const Request& request, int64_t units) {
  Tres share = request.per_machine;
  for (const auto& [resource, each] : request.spread.value_or(Spread{}).per_unit)
    share[resource] = std::max(share[resource], each * units);
  return share;
}

// It reads a constraint that is one name, or [a|b].
bool may_go_together(const Request& request, const std::vector<Machine>& machines, const std::set<size_t>& chosen) {
  const Spread spread = request.spread.value_or(Spread{});
  const int64_t count = std::ssize(chosen);
  if (count < spread.min_machines || (spread.max_machines > 0 && count > spread.max_machines) ||
      (spread.units > 0 && count > spread.units))
    return false;
  if (spread.contiguous && *chosen.rbegin() - *chosen.begin() + 1 != chosen.size()) return false;
  const auto is_chosen = [&](const std::string& name) {
    return std::ranges::any_of(chosen, [&](size_t at) { return machines[at].name == name; });
  };
  const auto all_have = [&](const std::string& feature) {
    return std::ranges::all_of(chosen, [&](size_t at) { return contains(machines[at].features, feature); });
  };
  return std::ranges::all_of(request.required_nodes, is_chosen) &&
         (request.features.empty() || std::ranges::any_of(split_list(request.features, "[|]"), all_have));
}

std::set<size_t> numbers_of_machines(const Request& request, const std::vector<Machine>& machines) {
  std::vector<int64_t> held;
  held.reserve(machines.size());
  for (const Machine& machine : machines) held.push_back(units_held_by(request, machine));
  std::set<size_t> numbers;
  for (unsigned set = 1; set < 1U << machines.size(); ++set) {
    std::set<size_t> chosen;
    int64_t units = 0;
    bool all_hold_one = true;
    for (size_t i = 0; i < machines.size() && all_hold_one; ++i) {
      if ((set >> i & 1U) == 0) continue;
      chosen.insert(i);
      units += held[i];
      all_hold_one = held[i] > 0;
    }
    if (all_hold_one && units >= request.spread.value_or(Spread{}).units && may_go_together(request, machines, chosen))
      numbers.insert(chosen.size());
  }
  return numbers;
}

}  // namespace allot::naive
