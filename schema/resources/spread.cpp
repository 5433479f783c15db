#include "schema/resources/spread.h"

#include <algorithm>

#include <fmt/format.h>

#include "schema/resources/amount.h"
#include "schema/resources/gres.h"

namespace allot {

int64_t most_machines_of(const Request& request) {
  if (!request.spread) return std::max(request.machines, 1);
  const Spread& spread = *request.spread;
  int64_t most = spread.most_machines > 0  ? spread.most_machines
                 : spread.max_machines > 0 ? spread.max_machines
                                           : kMostMachines;
  if (spread.units > 0) most = std::min(most, spread.units);
  return std::max<int64_t>(most, request.machines);
}

int64_t most_units_on_each(const Spread& spread) {
  int64_t most = std::max<int64_t>(spread.units, 1);
  for (const int64_t bound : {spread.units_per_machine, spread.most_units}) {
    if (bound > 0) most = std::min(most, bound);
  }
  return most;
}

std::string units_in_words(const Spread& spread, int64_t units) {
  const int64_t count = units * std::max(spread.tasks_in_unit, 1);
  return fmt::format("{} {}{}", count, spread.tasks_in_unit > 0 ? "task" : "GPU", count == 1 ? "" : "s");
}

Tres share_with(const Request& request, int64_t units) {
  Tres share = request.per_machine;
  if (!request.spread) return share;
  for (const auto& [resource, each] : request.spread->per_unit)
    share[resource] = std::max(share[resource], amount_on_machines(resource, each, units));
  return share;
}

int64_t units_within(const Request& request, const Tres& room) {
  const auto is_lacking = [&](const auto& entry) { return entry.second > amount_of(room, entry.first); };
  if (std::ranges::any_of(request.per_machine, is_lacking)) return 0;
  if (!request.spread) return 1;
  int64_t units = std::max<int64_t>(request.spread->units, 1);
  for (const auto& [resource, each] : request.spread->per_unit) {
    if (each > Amount{}) units = std::min(units, amount_of(room, resource).ticks / each.ticks);
  }
  return units;
}

Tres least_total(const Request& request) {
  const int64_t machines = std::max(request.machines, 1);
  const int64_t units = request.spread ? std::max(request.spread->units, machines) : machines;
  const int64_t fuller = units % machines;
  Tres total = share_with(request, units / machines);
  for (auto& [resource, amount] : total) amount = amount_on_machines(resource, amount, machines - fuller);
  if (fuller == 0) return total;
  for (const auto& [resource, amount] : share_with(request, units / machines + 1))
    total[resource] = amount_on_machines(resource, total[resource] + amount_on_machines(resource, amount, fuller), 1);
  return total;
}

}  // namespace allot
