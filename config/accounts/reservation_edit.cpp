// Reservations, in the words of `scontrol create reservation`.
#include <algorithm>
#include <map>
#include <span>

#include "config/accounts/reservation_room.h"
#include "config/calendar.h"
#include "config/settings.h"
#include "schema/base/host_list.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "schema/resources/features.h"
#include "schema/resources/limit_list.h"
#include "schema/resources/tres_text.h"

namespace allot::config {
namespace {

// A reservation, and the words that can be settled only when all have been read.
struct Draft {
  Reservation reservation;
  std::optional<WallTime> start;
  std::optional<WallTime> end;
  bool has_length = false;
  bool all_nodes = false;
  std::optional<int64_t> node_count;
  std::string features;
};

constexpr std::string_view kReservationFlags =
    "MAINT|OVERLAP|IGNORE_JOBS|TIME_FLOAT|ANY_NODES|SPEC_NODES|STATIC_ALLOC|MAGNETIC|HOURLY|DAILY|WEEKDAY|WEEKEND|"
    "WEEKLY";

Status set_reservation_flags(Editor& /*editor*/, Draft& draft, const Word& word) {
  for (const std::string& item : split_list(to_upper(word.value))) {
    std::string flag = item.substr(item.front() == '-' || item.front() == '+' ? 1 : 0);
    if (flag == "LICENSE_ONLY") flag = "ANY_NODES";
    if (flag == "MAINTENANCE") flag = "MAINT";
    if (!is_spelling(kReservationFlags, flag))
      return fail("'{}' is not a flag that Allot has: use {}", item, join(split_list(kReservationFlags, "|"), ", "));
    // As in Slurm, = adds to the flags that there are.
    const bool removes = word.operation == Operation::remove || item.front() == '-';
    ALLOT_TRY(change_list(draft.reservation.flags, removes ? Operation::remove : Operation::add, {flag}));
  }
  return {};
}

Status set_reserved_nodes(Editor& editor, Draft& draft, const Word& word) {
  draft.all_nodes = iequals(word.value, "ALL");
  if (draft.all_nodes) return {};
  ALLOT_ASSIGN(const std::vector<std::string> names, expand_host_list(word.value));
  std::vector<std::string> known;
  for (KnownMachine& machine : known_machines(editor)) known.push_back(std::move(machine.name));
  for (const std::string& name : names) {
    if (word.operation != Operation::remove && !contains(known, name)) return fail("there is no machine '{}'", name);
  }
  return change_list(draft.reservation.nodes, word.operation, names);
}

Status set_reserved_tres(Editor& /*editor*/, Draft& draft, const Word& word) {
  ALLOT_ASSIGN(const Tres tres, parse_tres(word.value));
  Tres& kept = draft.reservation.resources;
  Tres untyped;
  for (const auto& [name, amount] : tres) {
    if (name == "node") {
      draft.node_count = amount.ceil();
      continue;
    }
    if (name != "cpu" && name != "mem" && !name.starts_with(kGresPrefix) && !name.starts_with(kTokenPrefix))
      return fail("{} cannot be reserved: use cpu, mem, node, gres/NAME or license/NAME", name);
    kept[name] = amount;
    if (name.starts_with(kGresPrefix) && name.find(':') != std::string::npos)
      untyped[name.substr(0, name.find(':'))] += amount;
  }
  for (const auto& [name, amount] : untyped) kept[name] = std::max(amount, amount_of(tres, name));
  std::erase_if(kept, [](const auto& entry) { return entry.second == Amount{}; });
  return {};
}

Status set_reserved_licences(Editor& /*editor*/, Draft& draft, const Word& word) {
  ALLOT_ASSIGN(const Tres tokens, parse_limit_list(word.value));
  std::erase_if(draft.reservation.resources, [](const auto& entry) { return entry.first.starts_with(kTokenPrefix); });
  add_to(draft.reservation.resources, tokens);
  return {};
}

Status set_reserved_accounts(Editor& editor, Draft& draft, const Word& word) {
  std::vector<std::string> names = split_list(word.value);
  for (std::string& name : names) {
    if (word.operation == Operation::remove) continue;
    const size_t sign = name.starts_with('-') ? 1 : 0;
    ALLOT_ASSIGN(const Account* account, require_named(editor.store.accounts, "account", name.substr(sign)));
    name = name.substr(0, sign) + account->name;
  }
  return change_list(draft.reservation.accounts, word.operation, names);
}

Status set_reservation_length(Editor& /*editor*/, Draft& draft, const Word& word) {
  ALLOT_ASSIGN(const auto length, parse_time_limit(word.value, BareTime::minutes));
  std::optional<Seconds>& duration = draft.reservation.duration;
  draft.has_length = true;
  if (word.operation == Operation::assign) {
    duration = length;
  } else if (!duration || !length) {
    return fail("an unlimited time cannot be added to or taken from");
  } else {
    *duration += word.operation == Operation::add ? *length : -*length;
  }
  return {};
}

template <std::vector<std::string> Reservation::*kList>
Status set_reservation_guests(Editor& /*editor*/, Draft& draft, const Word& word) {
  const std::vector<std::string> names = split_list(word.value);
  for (const std::string& name : names)
    ALLOT_TRY(check_new_name("user or group", name.substr(name.starts_with('-') ? 1 : 0)));
  return change_list(draft.reservation.*kList, word.operation, names);
}

constexpr Attribute<Draft> kReservationAttributes[] = {
    {"StartTime|Start",
     [](Editor& editor, Draft& draft, const Word& word) {
       return store_value(draft.start, parse_timestamp(word.value, editor.now));
     }},
    {"EndTime|End", [](Editor& editor, Draft& draft,
                       const Word& word) { return store_value(draft.end, parse_timestamp(word.value, editor.now)); }},
    {"Duration", set_reservation_length, true},
    {"Nodes|Node|NodeList", set_reserved_nodes, true},
    {"NodeCnt|NodeCount",
     [](Editor&, Draft& draft, const Word& word) { return store_value(draft.node_count, parse_count(word.value)); }},
    {"CoreCnt|CoreCount|CPUCnt",
     [](Editor& editor, Draft& draft, const Word& word) {
       return set_reserved_tres(editor, draft, {.value = "cpu=" + word.value});
     }},
    {"TRES", set_reserved_tres},
    {"Licenses|License", set_reserved_licences},
    {"PartitionName|Partition",
     [](Editor& editor, Draft& draft, const Word& word) {
       return store_value(draft.reservation.partition, editor.partition_named(word.value));
     }},
    {"Features|Feature", [](Editor&, Draft& draft,
                            const Word& word) { return store_value(draft.features, parse_description(word.value)); }},
    {"Users|User", set_reservation_guests<&Reservation::users>, true},
    {"Groups|Group", set_reservation_guests<&Reservation::groups>, true},
    {"Accounts|Account", set_reserved_accounts, true},
    {"Flags|Flag", set_reservation_flags, true},
};

Status check_recurrence(const Reservation& reservation) {
  const Recurrence* recurrence = recurrence_of(reservation);
  if (recurrence == nullptr) return {};
  for (const Recurrence& other : recurrences()) {
    if (&other != recurrence && contains(reservation.flags, other.flag))
      return fail("a reservation cannot be both {} and {}; take one away with Flags-=NAME", recurrence->flag,
                  other.flag);
  }
  if (reservation.floats_ahead) return fail("a reservation cannot be both {} and TIME_FLOAT", recurrence->flag);
  if (reservation.duration && *reservation.duration < recurrence->shortest_step) return {};
  return fail("a {} reservation must last less than {}, so that it ends before it comes back", recurrence->flag,
              format_duration(recurrence->shortest_step));
}

Status settle_period(Draft& draft, bool is_new, WallTime now) {
  Reservation& reservation = draft.reservation;
  if (is_new && !draft.start) return fail("a reservation needs a StartTime, such as StartTime=now");
  if (is_new && !draft.end && !draft.has_length) return fail("a reservation needs a Duration or an EndTime");
  if (draft.end && draft.has_length) return fail("give a Duration or an EndTime, not both");
  if (reservation.floats_ahead) reservation.start = now + *reservation.floats_ahead;
  reservation.start = draft.start.value_or(reservation.start);
  if (draft.end) reservation.duration = std::chrono::ceil<Seconds>(*draft.end - reservation.start);
  reservation.floats_ahead.reset();
  if (contains(reservation.flags, "TIME_FLOAT"))
    reservation.floats_ahead = std::max(Seconds{0}, std::chrono::ceil<Seconds>(reservation.start - now));
  ALLOT_TRY(check_recurrence(reservation));
  if (!reservation.duration) return {};
  if (*reservation.duration <= Seconds{0}) return fail("the reservation would end before it starts");
  if (period_of(reservation, now).end <= now) return fail("the reservation would have ended already");
  return {};
}

bool keeps_machine_resources(const Reservation& reservation) {
  return std::ranges::any_of(reservation.resources,
                             [](const auto& entry) { return !entry.first.starts_with(kTokenPrefix); });
}

// Those that take jobs come first, and of those the ones that will be free when the reservation begins, or soonest
// after.
void put_usable_first(const Editor& editor, WallTime start, std::span<std::string> names) {
  const auto& listed = *editor.in_use.free_times;
  const std::map<std::string, WallTime> free_times(listed.begin(), listed.end());
  std::ranges::stable_sort(names, {}, [&](const std::string& name) {
    const auto found = free_times.find(name);
    return found == free_times.end() ? std::pair(true, start) : std::pair(false, std::max(found->second, start));
  });
}

Status settle_nodes(const Editor& editor, Draft& draft) {
  Reservation& reservation = draft.reservation;
  const bool partial = keeps_machine_resources(reservation);
  if (draft.all_nodes || draft.node_count || (partial && reservation.nodes.empty())) {
    const std::vector<std::string> named = draft.all_nodes ? std::vector<std::string>() : reservation.nodes;
    reservation.nodes = named;
    for (const KnownMachine& machine : known_machines(editor, reservation.partition)) {
      ALLOT_ASSIGN(const bool suits, has_features(draft.features, machine.features));
      const bool taken = std::ranges::any_of(editor.store.reservations, [&](const auto& entry) {
        const Reservation& other = entry.second;
        return other.name != reservation.name && other.whole_nodes && contains(other.nodes, machine.name) &&
               compete(reservation, other, editor.now);
      });
      if (suits && !(taken && draft.node_count) && !contains(named, machine.name))
        reservation.nodes.push_back(machine.name);
    }
    if (draft.node_count)
      put_usable_first(editor, std::max(reservation.start, editor.now),
                       std::span(reservation.nodes).subspan(named.size()));
  } else if (!draft.features.empty()) {
    return fail("Features chooses machines, so it needs NodeCnt, TRES or Nodes=ALL");
  }
  if (draft.node_count) {
    if (std::ssize(reservation.nodes) < *draft.node_count)
      return fail("the reservation needs {} machines, and only {} suit it and overlap no other", *draft.node_count,
                  reservation.nodes.size());
    reservation.nodes.resize(*draft.node_count);
  }
  reservation.whole_nodes = !partial && !reservation.nodes.empty();
  if (reservation.nodes.empty() && reservation.resources.empty())
    return fail("say what to reserve, with Nodes, NodeCnt, CoreCnt, TRES or Licenses");
  return {};
}

std::string invented_name(const Accounts& store, const Reservation& reservation) {
  const auto& guests = !reservation.accounts.empty() ? reservation.accounts
                       : !reservation.users.empty()  ? reservation.users
                                                     : reservation.groups;
  const std::string stem = guests.front().substr(guests.front().starts_with('-') ? 1 : 0);
  for (int number = 1;; ++number) {
    std::string name = fmt::format("{}_{}", stem, number);
    if (find_named(store.reservations, name) == nullptr) return name;
  }
}

Status change_reservation(Editor& editor, Reservation old, const Order& order) {
  // A change is one to the period that is shown, which for a reservation that repeats need not be its first.
  if (!old.floats_ahead) old.start = period_of(old, editor.now).start;
  Draft draft{std::move(old)};
  Reservation& reservation = draft.reservation;
  ALLOT_TRY(apply_words<Draft>(editor, "a reservation", kReservationAttributes, draft, {}, order.words));
  if (reservation.users.empty() && reservation.accounts.empty() && reservation.groups.empty())
    return fail("say who the reservation is for, with Users, Accounts or Groups");
  if (reservation.name.empty()) reservation.name = invented_name(editor.store, reservation);
  ALLOT_TRY(settle_period(draft, order.verb == EditVerb::add, editor.now));
  ALLOT_TRY(settle_nodes(editor, draft));
  editor.touched.push_back(reservation.name);
  for (const auto& [resource, amount] : reservation.resources) {
    if (const auto doubt = unknown_licence(editor.settings(), resource))
      editor.warnings.push_back(fmt::format("reservation {} names {}", reservation.name, *doubt));
  }
  return check_room(editor, editor.store.reservations[reservation.name] = reservation);
}

void drop_ended_reservations(Editor& editor, const Order& order) {
  std::erase_if(editor.store.reservations, [&](const auto& entry) {
    const Reservation& old = entry.second;
    return period_of(old, editor.now).end <= editor.now &&
           (order.verb == EditVerb::add || !contains(order.names, old.name)) &&
           std::ranges::none_of(*editor.in_use.jobs, [&](const JobFacts& job) { return job.reservation == old.name; });
  });
}

}  // namespace

Status edit_reservations(Editor& editor, const Order& order) {
  ALLOT_TRY(editor.require_operator("change a reservation"));
  drop_ended_reservations(editor, order);
  if (order.names.empty()) return change_reservation(editor, {.created_by = editor.caller.user}, order);
  for (const std::string& name : order.names) {
    if (order.verb == EditVerb::add) {
      ALLOT_TRY(check_new_name("reservation", name));
      if (find_named(editor.store.reservations, name) != nullptr) return fail("reservation {} exists already", name);
      ALLOT_TRY(change_reservation(editor, {.name = name, .created_by = editor.caller.user}, order));
      continue;
    }
    ALLOT_ASSIGN(const Reservation* old, require_named(editor.store.reservations, "reservation", name));
    if (order.verb == EditVerb::modify) {
      ALLOT_TRY(change_reservation(editor, *old, order));
    } else {
      editor.store.reservations.erase(editor.touched.emplace_back(old->name));
    }
  }
  return {};
}

}  // namespace allot::config
