#include "negotiator/scheduler/set_asides.h"

#include "negotiator/scheduler/match.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"

namespace allot::negotiator::scheduling {
namespace {

bool may_overlap(const Reservation& own, const Reservation& other) {
  if (contains(other.flags, "MAINT")) return false;
  return contains(own.flags, "MAINT") || contains(own.flags, "OVERLAP") || contains(other.flags, "OVERLAP");
}

bool is_in_the_way(const Reservation& reservation, const Stay& stay, WallTime start) {
  if (stay.reservation == &reservation || (stay.reservation != nullptr && may_overlap(*stay.reservation, reservation)))
    return false;
  if (reservation.floats_ahead) return stay.length > *reservation.floats_ahead;
  const WallTime end = end_of(reservation);
  return (start < end || end == kForever) && outlasts(end_of(start, stay.length), reservation.start);
}

int64_t wanted_of(const Keep& keep, const SlotClass& kind, const Row& want, int64_t machines) {
  return narrowed(Total{want[kind.column(keep.id)]} * machines);
}

template <class InScope>
void add_keep(std::deque<Keep>& keeps, Keep made, const config::Rulebook& rules, Hosts& hosts, Ledger& ledger,
              const InScope& in_scope) {
  if (made.resource.starts_with(kTokenPrefix)) {
    for (const config::Rule& rule : rules.rules_for({}, {{made.resource, Amount{1}}}, {})) {
      if (!rule.token || !rule.maximum) continue;
      made.token = &ledger.counter_for(rule);
      made.capacity = rule.maximum->ticks;
    }
    if (made.token != nullptr) keeps.push_back(std::move(made));
    return;
  }
  Keep& keep = keeps.emplace_back(std::move(made));
  keep.id = hosts.resource_id(keep.resource);
  for (const auto& kind : hosts.classes()) {
    const int32_t column = kind->column(keep.id);
    if (column < 0 || !in_scope(*kind)) continue;
    keep.capacity = narrowed(keep.capacity + Total{kind->capacity[column]} * kind->open_slots);
    keep.classes.push_back(kind.get());
    kind->keeps.push_back(&keep);
    kind->restricted = true;
  }
}

Blocker reserved_blocker(const std::string& name, std::string detail) {
  return {.kind = BlockKind::reserved,
          .limit = name,
          .reason = "Reservation",
          .slurm_reason = "Reservation",
          .detail = std::move(detail)};
}

std::string window_in_words(const Reservation& reservation) {
  if (reservation.floats_ahead) {
    return fmt::format("from jobs with a time limit over {}", format_duration(*reservation.floats_ahead));
  }
  const WallTime end = end_of(reservation);
  return fmt::format("from {}{}", format_timestamp(reservation.start),
                     end == kForever ? " on" : " until " + format_timestamp(end));
}

}  // namespace

Keep::Role Keep::role_of(const Stay& stay, WallTime start) const {
  if (reservation == nullptr) return stay.length <= jobs_under ? Role::insider : Role::outsider;
  if (stay.reservation == reservation) return Role::insider;
  return is_in_the_way(*reservation, stay, start) ? Role::outsider : Role::gone_in_time;
}

std::optional<int64_t> Keep::room_for(const Stay& stay, WallTime now) const {
  const Role role = role_of(stay, now);
  if (role == Role::outsider) return outsiders_room();
  if (role == Role::insider && reservation != nullptr) return narrowed(maximum - insiders_hold);
  return std::nullopt;
}

bool Keep::has_room_for(const Stay& stay, int64_t wanted, WallTime now) const {
  return wanted <= 0 || wanted <= room_for(stay, now).value_or(wanted);
}

bool Keep::admits(const Stay& stay, int64_t wanted, WallTime now) {
  const bool admitted =
      has_room_for(stay, wanted, now) &&
      (role_of(stay, now) != Role::outsider || passes(outsiders.fences, {wanted}, end_of(now, stay.length)));
  binding = binding || !admitted;
  return admitted;
}

bool Keep::caps(const Stay& stay, int64_t wanted, WallTime now) {
  return role_of(stay, now) == Role::insider && !admits(stay, wanted, now);
}

WallTime Keep::first_room(const Stay& stay, int64_t wanted, WallTime from) const {
  if (wanted <= 0 || role_of(stay, from) != Role::outsider) return from;
  return std::min(reservation == nullptr ? kForever : end_of(*reservation),
                  earliest({outsiders_room()}, outsiders.tenants, outsiders.fences, {wanted}, stay.length, from));
}

bool Keep::could_admit(const Stay& stay, int64_t wanted, WallTime now) const {
  if (wanted <= 0 || !room_for(stay, now)) return true;
  return wanted <= (role_of(stay, now) == Role::outsider ? capacity - minimum : maximum);
}

Blocker Keep::blocker(const Stay& stay, int64_t wanted, WallTime now) const {
  const bool inside = role_of(stay, now) == Role::insider;
  const std::string kept = describe_amount(resource, Amount{size()});
  std::string detail;
  if (inside && wanted <= maximum) {
    detail = fmt::format("reservation {} has {}, and its other jobs leave less than the {} that this one needs", name,
                         kept, to_string(Amount{wanted}));
  } else if (inside) {
    detail = fmt::format("reservation {} has only {}, and the job needs {}", name, kept, to_string(Amount{wanted}));
  } else if (reservation != nullptr) {
    detail = fmt::format("reservation {} keeps {} {}", name, kept, window_in_words(*reservation));
  } else {
    detail = fmt::format("reserve {} keeps {} for jobs with a time limit of {} or less", name, kept,
                         format_duration(std::chrono::floor<Seconds>(jobs_under)));
  }
  Blocker blocker = reserved_blocker(name, std::move(detail));
  blocker.resource = resource;
  blocker.wanted = Amount{wanted};
  blocker.used = Amount{narrowed(inside ? insiders_hold : outsiders.held)};
  blocker.maximum =
      Amount{std::max<int64_t>(inside ? maximum : narrowed(capacity - (token ? token->elsewhere : 0) - size()), 0)};
  blocker.origin = origin;
  return blocker;
}

std::deque<Keep> make_keeps(const config::Rulebook& rules, Hosts& hosts, Ledger& ledger, WallTime now) {
  std::deque<Keep> keeps;
  for (const ReserveSpec& reserve : rules.policy().settings.reserves) {
    for (const auto& [resource, maximum] : reserve.maximum) {
      add_keep(keeps,
               {.name = reserve.name,
                .origin = reserve.origin,
                .resource = resource,
                .jobs_under = reserve.jobs_under,
                .minimum = amount_of(reserve.minimum, resource).ticks,
                .maximum = maximum.ticks},
               rules, hosts, ledger, [&](const SlotClass& kind) { return in_partition(kind, reserve.partition); });
    }
  }
  for (const auto& entry : rules.policy().accounts.reservations) {
    const Reservation& reservation = entry.second;
    if (end_of(reservation) <= now) continue;
    for (const auto& [resource, amount] : reservation.resources) {
      if (reservation.whole_nodes && !resource.starts_with(kTokenPrefix)) continue;
      add_keep(keeps,
               {.name = reservation.name,
                .origin = reservation.created_by,
                .resource = resource,
                .reservation = &reservation,
                .minimum = amount.ticks,
                .maximum = amount.ticks},
               rules, hosts, ledger, [&](const SlotClass& kind) { return in_reservation(kind, reservation.name); });
    }
  }
  return keeps;
}

std::optional<Barrier> time_barrier(const SlotClass& kind, const Stay& stay, WallTime now) {
  // A job with no time limit may still run on a pilot: it is requeued if the pilot ends first.
  if (kind.retires != kForever && (stay.length == kEndless ? now : now + stay.length) > kind.retires) return Barrier{};
  for (const Reservation* window : kind.windows) {
    if (is_in_the_way(*window, stay, now)) return Barrier{.window = window};
  }
  return std::nullopt;
}

std::optional<Barrier> barrier_now(const SlotClass& kind, const Stay& stay, const Row& want, int64_t machines,
                                   WallTime now) {
  if (!kind.restricted) return std::nullopt;
  if (auto barrier = time_barrier(kind, stay, now)) return barrier;
  for (Keep* keep : kind.keeps) {
    const int64_t wanted = wanted_of(*keep, kind, want, machines);
    if (!keep->admits(stay, wanted, now)) return Barrier{.keep = keep, .wanted = wanted};
  }
  return std::nullopt;
}

std::optional<Barrier> lasting_barrier(const SlotClass& kind, const Stay& stay, const Row& want, int64_t machines,
                                       WallTime now) {
  if (!kind.restricted) return std::nullopt;
  if (auto barrier = time_barrier(kind, stay, now); barrier && barrier->window == nullptr) return barrier;
  for (const Reservation* window : kind.windows) {
    if (end_of(*window) == kForever && is_in_the_way(*window, stay, now)) return Barrier{.window = window};
  }
  for (const Keep* keep : kind.keeps) {
    const int64_t wanted = wanted_of(*keep, kind, want, machines);
    if (!keep->could_admit(stay, wanted, now)) return Barrier{.keep = keep, .wanted = wanted};
  }
  return std::nullopt;
}

bool is_capped(const SlotClass& kind, const Stay& stay, const Row& want, int64_t machines, WallTime now) {
  return std::any_of(kind.keeps.begin(), kind.keeps.end(),
                     [&](Keep* keep) { return keep->caps(stay, wanted_of(*keep, kind, want, machines), now); });
}

std::optional<WallTime> past_barriers(const SlotClass& kind, const Stay& stay, const Row& want, int64_t machines,
                                      WallTime from) {
  for (WallTime start = from; kind.restricted; from = start) {
    if (const auto barrier = time_barrier(kind, stay, start)) {
      if (barrier->window == nullptr || end_of(*barrier->window) == kForever) return std::nullopt;
      start = end_of(*barrier->window);
    }
    for (const Keep* keep : kind.keeps) {
      const int64_t wanted = wanted_of(*keep, kind, want, machines);
      const bool is_lifted = keep->reservation != nullptr && end_of(*keep->reservation) != kForever;
      if (!is_lifted && keep->role_of(stay, start) == Keep::Role::outsider && !keep->could_admit(stay, wanted, start))
        return std::nullopt;
      start = keep->first_room(stay, wanted, start);
    }
    if (start == from) break;
  }
  return from;
}

Blocker barrier_blocker(const Barrier& barrier, const Stay& stay, WallTime now) {
  if (barrier.keep != nullptr) return barrier.keep->blocker(stay, barrier.wanted, now);
  if (barrier.window == nullptr) {
    return {.kind = BlockKind::no_machine,
            .reason = "ReqNodeNotAvail",
            .slurm_reason = "ReqNodeNotAvail",
            .detail = "the machines that suit it retire before its time limit would end"};
  }
  Blocker blocker =
      reserved_blocker(barrier.window->name, fmt::format("reservation {} keeps the machines that suit it {}",
                                                         barrier.window->name, window_in_words(*barrier.window)));
  blocker.slurm_reason = "ReqNodeNotAvail";
  blocker.origin = barrier.window->created_by;
  return blocker;
}

}  // namespace allot::negotiator::scheduling
