#include "negotiator/scheduler/machines/reservations.h"

#include "negotiator/scheduler/machines/match.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"

namespace allot::negotiator::scheduling {
namespace {

bool may_overlap(const Reservation& own, const Reservation& other) {
  if (contains(other.flags, "MAINT")) return false;
  return contains(own.flags, "MAINT") || contains(own.flags, "OVERLAP") || contains(other.flags, "OVERLAP");
}

bool is_in_the_way(const Reservation& reservation, const JobSpan& span, WallTime start) {
  if (span.reservation == &reservation || (span.reservation != nullptr && may_overlap(*span.reservation, reservation)))
    return false;
  if (reservation.floats_ahead) return span.length > *reservation.floats_ahead;
  const config::Period window = window_of(reservation, start);
  return outlasts(window.end, start) && outlasts(end_of(start, span.length), window.start);
}

// When a reservation that is in a job's way at that moment ends. It never does for a job that is too long for any of
// the gaps of one that repeats.
WallTime lifted_at(const Reservation& reservation, const JobSpan& span, WallTime at) {
  const config::Recurrence* recurrence = config::recurrence_of(reservation);
  const bool fits_no_gap =
      recurrence != nullptr && span.length > recurrence->longest_step - reservation.duration.value_or(Seconds{});
  return fits_no_gap ? kForever : window_of(reservation, at).end;
}

bool keeps(const Reservation& reservation, const ReservedAmount& amount) {
  return reservation.resources.contains(amount.resource) || (reservation.whole_nodes && amount.token == nullptr);
}

bool is_kept_by(const ReservedAmount& rival, const JobSpan& span, WallTime start) {
  return (rival.whole_machines ? rival.counted_as(span, start) : rival.role_of(span, start)) ==
         ReservedAmount::Role::outsider;
}

// What the two keep adds up, unless they may overlap, or `rival` does not hold when `amount` next does.
void add_rival(ReservedAmount& amount, const ReservedAmount& rival, WallTime now) {
  if (&amount == &rival || amount.resource != rival.resource || amount.whole_machines) return;
  const WallTime begins =
      amount.reservation == nullptr ? now : std::max(now, window_of(*amount.reservation, now).start);
  if (rival.reservation == nullptr) {
    // A job that is short enough for two reserves would use both at once.
    if (amount.reservation == nullptr) return;
  } else {
    const config::Period window = window_of(*rival.reservation, begins);
    if (window.start > begins || window.end <= begins) return;
    if (amount.reservation != nullptr &&
        (may_overlap(*amount.reservation, *rival.reservation) || may_overlap(*rival.reservation, *amount.reservation)))
      return;
  }
  Total elsewhere = 0;
  for (const SlotClass* kind : rival.classes) {
    if (std::ranges::count(amount.classes, kind) == 0)
      elsewhere += Total{kind->capacity[kind->column(rival.id)]} * kind->open_slots;
  }
  if (elsewhere < rival.capacity) amount.rivals.push_back({&rival, narrowed(elsewhere), begins == now});
}

int64_t wanted_of(const ReservedAmount& reserved, const SlotClass& kind, const Amounts& want, int64_t machines) {
  return narrowed(Total{want[kind.column(reserved.id)]} * machines);
}

template <class InScope>
void add_reserved_amount(std::deque<ReservedAmount>& reserved_amounts, ReservedAmount made,
                         const config::Rulebook& rules, Hosts& hosts, Ledger& ledger, const InScope& in_scope) {
  if (made.resource.starts_with(kTokenPrefix)) {
    for (const config::Rule& rule : rules.rules_for({}, {{made.resource, Amount{1}}}, {})) {
      if (!rule.token || !rule.maximum) continue;
      made.token = &ledger.counter_for(rule);
      made.capacity = rule.maximum->ticks;
    }
    if (made.token != nullptr) reserved_amounts.push_back(std::move(made));
    return;
  }
  ReservedAmount& reserved = reserved_amounts.emplace_back(std::move(made));
  reserved.id = hosts.resource_id(reserved.resource);
  for (const auto& kind : hosts.classes()) {
    const int32_t column = kind->column(reserved.id);
    if (column < 0 || !in_scope(*kind)) continue;
    reserved.capacity = narrowed(reserved.capacity + Total{kind->capacity[column]} * kind->open_slots);
    reserved.classes.push_back(kind.get());
    kind->reserved_amounts.push_back(&reserved);
    kind->restricted = true;
  }
}

WallTime next_reservation_change(const config::Rulebook& rules, WallTime now) {
  WallTime next = kForever;
  for (const auto& [name, reservation] : rules.policy().accounts.reservations) {
    if (reservation.floats_ahead) continue;
    const config::Period window = window_of(reservation, now);
    for (const WallTime moment : {window.start, window.end}) {
      if (moment > now) next = std::min(next, moment);
    }
  }
  return next;
}

Blocker reserved_blocker(const std::string& name, std::string detail) {
  return {.kind = BlockKind::reserved,
          .limit = name,
          .reason = "Reservation",
          .slurm_reason = "Reservation",
          .detail = std::move(detail)};
}

std::string window_in_words(const Reservation& reservation, WallTime now) {
  if (reservation.floats_ahead) {
    return fmt::format("from jobs with a time limit over {}", format_duration(*reservation.floats_ahead));
  }
  const auto [start, end] = window_of(reservation, now);
  const config::Recurrence* recurrence = config::recurrence_of(reservation);
  return fmt::format("from {}{}{}", format_timestamp(start),
                     end == kForever ? " on" : " until " + format_timestamp(end),
                     recurrence == nullptr ? "" : fmt::format(" ({})", recurrence->flag));
}

}  // namespace

ReservedAmount::Role ReservedAmount::counted_as(const JobSpan& span, WallTime start) const {
  if (reservation != nullptr) {
    if (span.reservation == reservation) return Role::insider;
    return is_in_the_way(*reservation, span, start) ? Role::outsider : Role::exempt;
  }
  if (span.reservation != nullptr && keeps(*span.reservation, *this)) return Role::outsider;
  if (span.length <= jobs_under) return Role::insider;
  return span.preemptable && token == nullptr ? Role::exempt : Role::outsider;
}

ReservedAmount::Role ReservedAmount::role_of(const JobSpan& span, WallTime start) const {
  const bool has_its_own = reservation == nullptr && span.reservation != nullptr && keeps(*span.reservation, *this);
  return whole_machines || has_its_own ? Role::exempt : counted_as(span, start);
}

int64_t ReservedAmount::outsiders_room(const JobSpan& span, WallTime start) const {
  Total room = capacity - (token ? token->unavailable() : 0) - size() - outsiders.held - outsiders.kept;
  for (const auto& [rival, elsewhere, holds_now] : rivals) {
    if (!is_kept_by(*rival, span, start)) continue;
    const Total kept =
        std::min<Total>(holds_now ? rival->size() : rival->minimum,
                        rival->whole_machines ? rival->capacity - rival->outsiders.held : rival->capacity);
    room -= std::max<Total>(kept - (holds_now ? rival->insiders_hold : 0) - elsewhere, 0);
  }
  return narrowed(room);
}

std::optional<int64_t> ReservedAmount::room_for(const JobSpan& span, WallTime now) const {
  const Role role = role_of(span, now);
  if (role == Role::outsider) return outsiders_room(span, now);
  if (role == Role::insider && reservation != nullptr) return insiders_room();
  return std::nullopt;
}

bool ReservedAmount::has_room_for(const JobSpan& span, int64_t wanted, WallTime now) const {
  return wanted <= 0 || wanted <= room_for(span, now).value_or(wanted);
}

bool ReservedAmount::admits(const JobSpan& span, int64_t wanted, WallTime now) {
  const bool admitted =
      has_room_for(span, wanted, now) &&
      (role_of(span, now) != Role::outsider || passes(outsiders.fences, {wanted}, end_of(now, span.length)));
  binding = binding || !admitted;
  return admitted;
}

bool ReservedAmount::caps(const JobSpan& span, int64_t wanted, WallTime now) {
  return role_of(span, now) == Role::insider && !admits(span, wanted, now);
}

WallTime ReservedAmount::first_room(const JobSpan& span, int64_t wanted, WallTime from) const {
  if (wanted <= 0 || role_of(span, from) != Role::outsider) return from;
  return std::min(
      reservation == nullptr ? kForever : lifted_at(*reservation, span, from),
      earliest({outsiders_room(span, from)}, outsiders.tenants, outsiders.fences, {wanted}, span.length, from));
}

bool ReservedAmount::could_admit(const JobSpan& span, int64_t wanted, WallTime now) const {
  if (wanted <= 0 || !room_for(span, now)) return true;
  return wanted <= (role_of(span, now) == Role::outsider ? capacity - minimum : maximum);
}

Blocker ReservedAmount::blocker(const JobSpan& span, int64_t wanted, WallTime now) const {
  const bool inside = role_of(span, now) == Role::insider;
  const std::string kept = describe_amount(resource, Amount{size()});
  std::string detail;
  if (inside && wanted <= maximum) {
    detail = fmt::format("reservation {} has {}, and its other jobs leave less than the {} that this one needs", name,
                         kept, to_string(Amount{wanted}));
  } else if (inside) {
    detail = fmt::format("reservation {} has only {}, and the job needs {}", name, kept, to_string(Amount{wanted}));
  } else if (reservation != nullptr) {
    detail = fmt::format("reservation {} keeps {} {}", name, kept, window_in_words(*reservation, now));
  } else {
    detail = fmt::format("reserve {} keeps {} for jobs with a time limit of {} or less", name, kept,
                         format_duration(std::chrono::floor<Seconds>(jobs_under)));
  }
  for (const Rival& rival : rivals) {
    if (!inside && is_kept_by(*rival.amount, span, now))
      detail += fmt::format(", beside what {} {} keeps",
                            rival.amount->reservation == nullptr ? "reserve" : "reservation", rival.amount->name);
  }
  Blocker blocker = reserved_blocker(name, std::move(detail));
  blocker.resource = resource;
  blocker.wanted = Amount{wanted};
  blocker.used = Amount{narrowed(inside ? insiders_hold : outsiders.held)};
  blocker.maximum =
      Amount{std::max<int64_t>(inside ? maximum : narrowed(outsiders_room(span, now) + outsiders.held), 0)};
  blocker.origin = origin;
  return blocker;
}

void ReservedAmounts::make(const config::Rulebook& rules, Hosts& hosts, Ledger& ledger, WallTime now) {
  next_change_ = next_reservation_change(rules, now);
  for (const ReserveSpec& reserve : rules.policy().settings.reserves) {
    for (const auto& [resource, maximum] : reserve.maximum) {
      add_reserved_amount(amounts_,
                          {.name = reserve.name,
                           .origin = reserve.origin,
                           .resource = resource,
                           .jobs_under = reserve.jobs_under,
                           .minimum = amount_of(reserve.minimum, resource).ticks,
                           .maximum = maximum.ticks},
                          rules, hosts, ledger,
                          [&](const SlotClass& kind) { return in_partition(kind, reserve.partition); });
    }
  }
  for (const auto& entry : rules.policy().accounts.reservations) {
    const Reservation& reservation = entry.second;
    if (window_of(reservation, now).end <= now) continue;
    for (const auto& [resource, amount] : reservation.resources) {
      if (reservation.whole_nodes && !resource.starts_with(kTokenPrefix)) continue;
      add_reserved_amount(amounts_,
                          {.name = reservation.name,
                           .origin = reservation.created_by,
                           .resource = resource,
                           .reservation = &reservation,
                           .minimum = amount.ticks,
                           .maximum = amount.ticks},
                          rules, hosts, ledger,
                          [&](const SlotClass& kind) { return in_reservation(kind, reservation.name); });
    }
  }
  std::set<std::string> resources;
  for (const ReservedAmount& amount : amounts_) {
    if (amount.token == nullptr) resources.insert(amount.resource);
  }
  for (const auto& entry : rules.policy().accounts.reservations) {
    const Reservation& reservation = entry.second;
    if (!reservation.whole_nodes || window_of(reservation, now).end <= now) continue;
    for (const std::string& resource : resources) {
      add_reserved_amount(
          amounts_,
          {.name = reservation.name, .resource = resource, .reservation = &reservation, .whole_machines = true}, rules,
          hosts, ledger, [&](const SlotClass& kind) { return in_reservation(kind, reservation.name); });
      amounts_.back().minimum = amounts_.back().maximum = amounts_.back().capacity;
    }
  }
  for (ReservedAmount& amount : amounts_) {
    for (const ReservedAmount& rival : amounts_) add_rival(amount, rival, now);
  }
}

std::optional<Barrier> time_barrier(const SlotClass& kind, const JobSpan& span, WallTime now) {
  // A job with no time limit may still run on a pilot: it is requeued if the pilot ends first.
  if (kind.retires != kForever && (span.length == kEndless ? now : now + span.length) > kind.retires) return Barrier{};
  for (const Reservation* window : kind.windows) {
    if (is_in_the_way(*window, span, now)) return Barrier{.window = window};
  }
  return std::nullopt;
}

std::optional<Barrier> barrier_now(const SlotClass& kind, const JobSpan& span, const Amounts& want, int64_t machines,
                                   WallTime now) {
  if (!kind.restricted) return std::nullopt;
  if (auto barrier = time_barrier(kind, span, now)) return barrier;
  for (ReservedAmount* reserved : kind.reserved_amounts) {
    const int64_t wanted = wanted_of(*reserved, kind, want, machines);
    if (!reserved->admits(span, wanted, now)) return Barrier{.reserved = reserved, .wanted = wanted};
  }
  return std::nullopt;
}

std::optional<Barrier> lasting_barrier(const SlotClass& kind, const JobSpan& span, const Amounts& want,
                                       int64_t machines, WallTime now) {
  if (!kind.restricted) return std::nullopt;
  if (auto barrier = time_barrier(kind, span, now); barrier && barrier->window == nullptr) return barrier;
  for (const Reservation* window : kind.windows) {
    if (lifted_at(*window, span, now) == kForever && is_in_the_way(*window, span, now))
      return Barrier{.window = window};
  }
  for (const ReservedAmount* reserved : kind.reserved_amounts) {
    const int64_t wanted = wanted_of(*reserved, kind, want, machines);
    if (!reserved->could_admit(span, wanted, now)) return Barrier{.reserved = reserved, .wanted = wanted};
  }
  return std::nullopt;
}

bool is_capped(const SlotClass& kind, const JobSpan& span, const Amounts& want, int64_t machines, WallTime now) {
  return std::any_of(kind.reserved_amounts.begin(), kind.reserved_amounts.end(), [&](ReservedAmount* reserved) {
    return reserved->caps(span, wanted_of(*reserved, kind, want, machines), now);
  });
}

std::optional<WallTime> past_barriers(const SlotClass& kind, const JobSpan& span, const Amounts& want, int64_t machines,
                                      WallTime from) {
  int steps = 0;
  for (WallTime start = from; kind.restricted; from = start) {
    if (++steps > kMostPlanningSteps) return std::nullopt;
    if (const auto barrier = time_barrier(kind, span, start)) {
      if (barrier->window == nullptr || lifted_at(*barrier->window, span, start) == kForever) return std::nullopt;
      start = lifted_at(*barrier->window, span, start);
    }
    for (const ReservedAmount* reserved : kind.reserved_amounts) {
      const int64_t wanted = wanted_of(*reserved, kind, want, machines);
      const bool is_lifted =
          reserved->reservation != nullptr && lifted_at(*reserved->reservation, span, start) != kForever;
      if (!is_lifted && reserved->role_of(span, start) == ReservedAmount::Role::outsider &&
          !reserved->could_admit(span, wanted, start))
        return std::nullopt;
      start = reserved->first_room(span, wanted, start);
    }
    if (start == from) break;
  }
  return from;
}

Blocker barrier_blocker(const Barrier& barrier, const JobSpan& span, WallTime now) {
  if (barrier.reserved != nullptr) return barrier.reserved->blocker(span, barrier.wanted, now);
  if (barrier.window == nullptr) {
    return {.kind = BlockKind::no_machine,
            .reason = "ReqNodeNotAvail",
            .slurm_reason = "ReqNodeNotAvail",
            .detail = "the machines that suit it retire before its time limit would end"};
  }
  const config::Recurrence* recurrence = config::recurrence_of(*barrier.window);
  const std::string when = recurrence != nullptr && lifted_at(*barrier.window, span, now) == kForever
                               ? fmt::format("too often for its time limit to fit a gap ({})", recurrence->flag)
                               : window_in_words(*barrier.window, now);
  Blocker blocker =
      reserved_blocker(barrier.window->name,
                       fmt::format("reservation {} keeps the machines that suit it {}", barrier.window->name, when));
  blocker.slurm_reason = "ReqNodeNotAvail";
  blocker.origin = barrier.window->created_by;
  return blocker;
}

}  // namespace allot::negotiator::scheduling
