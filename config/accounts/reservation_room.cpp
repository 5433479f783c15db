#include "config/accounts/reservation_room.h"

#include <algorithm>
#include <set>

#include "config/calendar.h"
#include "config/settings.h"
#include "schema/base/host_list.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"

namespace allot::config {
namespace {

std::vector<std::string> shared_nodes(const Reservation& a, const Reservation& b) {
  const std::set<std::string_view> in_b(b.nodes.begin(), b.nodes.end());
  std::vector<std::string> shared = a.nodes;
  std::erase_if(shared, [&](const std::string& name) { return !in_b.contains(name); });
  return shared;
}

Status check_own_room(const Editor& editor, const std::vector<KnownMachine>& machines, const Reservation& reservation) {
  std::set<std::string_view> open(reservation.nodes.begin(), reservation.nodes.end());
  Tres wanted = reservation.resources;
  std::vector<std::string> rivals;
  for (const auto& [name, other] : editor.store.reservations) {
    if (name == reservation.name || !compete(reservation, other, editor.now)) continue;
    const std::vector<std::string> shared = shared_nodes(reservation, other);
    if (other.whole_nodes && reservation.whole_nodes && !shared.empty())
      return fail("reservation {} would overlap reservation {} on {}", reservation.name, name,
                  compress_host_list(shared));
    bool is_rival = other.whole_nodes && !shared.empty();
    if (is_rival) {
      for (const std::string& node : shared) open.erase(node);
    }
    for (const auto& [resource, amount] : other.resources) {
      if (!wanted.contains(resource) || (shared.empty() && !resource.starts_with(kTokenPrefix))) continue;
      wanted[resource] += amount;
      is_rival = true;
    }
    if (is_rival) rivals.push_back(name);
  }
  Tres room;
  for (const KnownMachine& machine : machines) {
    if (open.contains(machine.name)) add_to(room, machine.capacity);
  }
  for (const auto& [resource, amount] : wanted) {
    if (resource.starts_with(kTokenPrefix)) {
      const TokenLimit* limit = token_limit(editor.settings(), resource.substr(kTokenPrefix.size()));
      if (limit == nullptr)
        return fail("there is nothing to reserve of {}",
                    unknown_licence(editor.settings(), resource).value_or(resource));
      room[resource] = limit->maximum;
    }
    if (amount <= room[resource]) continue;
    const Amount own = amount_of(reservation.resources, resource);
    const std::string needs = fmt::format("reservation {} needs {}", reservation.name, describe_amount(resource, own));
    const std::string left = describe_amount(resource, std::max(Amount{}, room[resource] - (amount - own)));
    if (rivals.empty()) return fail("{}, and can have {} at most", needs, left);
    return fail("{}, and would overlap {}, which leaves {}", needs, some_of(rivals), left);
  }
  return {};
}

}  // namespace

std::vector<KnownMachine> known_machines(const Editor& editor, const std::string& partition) {
  std::map<std::string, KnownMachine, decltype(&host_name_less)> by_name(host_name_less);
  for (const NodeSpec& node : editor.settings().nodes)
    by_name[node.name] = {node.name, node.features, capacity_of(node)};
  for (const Machine& machine : *editor.in_use.machines) {
    KnownMachine& known = by_name[machine.name] = {machine.name, machine.features};
    for (const Slot& slot : machine.slots) add_to(known.capacity, slot.capacity);
  }
  const PartitionSpec* spec = find_partition(editor.settings(), partition);
  std::vector<KnownMachine> machines;
  for (auto& [name, machine] : by_name) {
    if (spec == nullptr || spec->all_nodes || contains(spec->nodes, name)) machines.push_back(std::move(machine));
  }
  return machines;
}

bool compete(const Reservation& a, const Reservation& b, WallTime now) {
  for (const Reservation* one : {&a, &b}) {
    if (contains(one->flags, "OVERLAP") || contains(one->flags, "MAINT")) return false;
  }
  // Those that repeat have met by the time that each has gone through a week, if they ever do.
  const WallTime give_up = std::max({a.start, b.start, now}) + std::chrono::days(15);
  for (WallTime from = now; from <= give_up;) {
    const Period one = period_of(a, from);
    const Period other = period_of(b, from);
    const WallTime first_end = std::min(one.end, other.end);
    const WallTime last_start = std::max({one.start, other.start, from});
    if (last_start < first_end) return true;
    if (last_start == from || (recurrence_of(a) == nullptr && recurrence_of(b) == nullptr)) break;
    from = last_start;
  }
  return false;
}

Status check_room(const Editor& editor, const Reservation& reservation) {
  const std::vector<KnownMachine> machines = known_machines(editor);
  ALLOT_TRY(check_own_room(editor, machines, reservation));
  for (const auto& [name, other] : editor.store.reservations) {
    if (name != reservation.name && compete(reservation, other, editor.now) &&
        !shared_nodes(reservation, other).empty())
      ALLOT_TRY(check_own_room(editor, machines, other));
  }
  return {};
}

}  // namespace allot::config
