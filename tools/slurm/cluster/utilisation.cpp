#include "tools/slurm/cluster/utilisation.h"

#include <algorithm>
#include <map>

#include "config/calendar.h"
#include "config/rules/job_rules.h"
#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::tools::slurm {
namespace {

// How much of one resource is in each condition, or how that changes at one moment.
struct Levels {
  double capacity = 0;
  double allocated = 0;
  double down = 0;
  double planned_down = 0;
  double kept = 0;
  double wanted = 0;
};

class Timeline {
 public:
  explicit Timeline(Period period) : period_(period) {}

  void add(double Levels::*level, const Period& when, double amount) {
    const Period part = when.within(period_);
    if (part.length() == 0 || amount == 0) return;
    changes_[part.from].*level += amount;
    changes_[part.until].*level -= amount;
  }

  // Calls `visit` with each stretch of time in which nothing changes.
  template <class Visit>
  void sweep(Visit visit) const {
    Levels now;
    int64_t since = period_.from;
    for (const auto& [time, change] : changes_) {
      visit(Period{std::exchange(since, time), time}, now);
      for (const auto level : {&Levels::capacity, &Levels::allocated, &Levels::down, &Levels::planned_down,
                               &Levels::kept, &Levels::wanted}) {
        now.*level += change.*level;
      }
    }
  }

 private:
  Period period_;
  std::map<int64_t, Levels> changes_;
};

double capacity_in(const Node& node, std::string_view resource, const MachineView& view,
                   const config::Rulebook& rules) {
  if (resource == "billing") return static_cast<double>(billing_of(node, view, rules));
  return resource == "node" ? 1 : amount_of(node.status.capacity, resource).real();
}

// Those that meet `report`.
std::vector<Period> periods_of(const Reservation& reservation, const Period& report) {
  std::vector<Period> periods;
  for (int64_t from = report.from; from < report.until;) {
    const config::Period next = config::period_of(reservation, from_unix_seconds(from));
    const int64_t until = next.end == WallTime::max() ? INT64_MAX : unix_seconds(next.end);
    if (until <= from) break;
    periods.push_back({unix_seconds(next.start), until});
    from = until;
  }
  return periods;
}

// On one machine's own timeline, `down`, `planned_down` and `kept` only count the causes.
void mark_machine(Timeline& timeline, const Node& node, const Accounts& accounts, const Period& report) {
  for (const Outage& outage : node.status.record.outages)
    timeline.add(&Levels::down, {unix_seconds(outage.from), outage.until ? unix_seconds(*outage.until) : INT64_MAX}, 1);
  for (const auto& [name, reservation] : accounts.reservations) {
    if (reservation.floats_ahead || !reservation.whole_nodes || !contains(reservation.nodes, node.name())) continue;
    const auto cause = contains(reservation.flags, "MAINT") ? &Levels::planned_down : &Levels::kept;
    for (const Period& period : periods_of(reservation, report)) timeline.add(cause, period, 1);
  }
}

}  // namespace

Attempt as_power(const Attempt& attempt, int64_t joules) {
  const Period ran{std::min(attempt.ran.from, attempt.ran.until - 1), attempt.ran.until};
  const Amount watts = config::saturated_amount(static_cast<double>(joules) / static_cast<double>(ran.length()));
  return {.user = attempt.user, .account = attempt.account, .ran = ran, .allocated = {{"energy", watts}}};
}

Period Period::within(const Period& other) const {
  return {std::max(from, other.from), std::min(until, other.until)};
}

void add_recorded(Utilisation& total, const LimitSums& sums) {
  const double unused = std::max(sums.available_s - sums.used_s, 0.0);
  const double down = std::min(sums.outside_s, unused);
  const double reserved = std::min(sums.kept_s, unused - down);
  total.allocated += sums.used_s;
  total.down += down;
  total.reserved += reserved;
  total.idle += unused - down - reserved;
  total.reported += sums.available_s;
  total.outside += sums.outside_s;
}

Utilisation utilisation_of(std::string_view resource, const Period& period, const MachineView& view,
                           const config::Rulebook& rules, const std::vector<Attempt>& attempts) {
  Timeline pool(period);
  std::map<std::string, Timeline> machines;
  int64_t began = period.until;
  for (const Node& node : view.nodes) {
    if (node.status.record.first_seen == WallTime{}) continue;
    const int64_t first_seen = unix_seconds(node.status.record.first_seen);
    Timeline& timeline = machines.try_emplace(node.name(), period).first->second;
    timeline.add(&Levels::capacity, {first_seen, period.until}, capacity_in(node, resource, view, rules));
    mark_machine(timeline, node, view.policy.accounts, period);
    began = std::min(began, first_seen);
  }
  if (const auto total = rules.pool_wide_total(resource))
    pool.add(&Levels::capacity, {began, period.until}, total->real());
  for (const Attempt& attempt : attempts) {
    const double held = amount_of(attempt.allocated, resource).real();
    pool.add(&Levels::wanted, attempt.waited, amount_of(attempt.requested, resource).real());
    pool.add(&Levels::allocated, attempt.ran, held);
    // There is as much energy as is used.
    if (resource == "energy") pool.add(&Levels::capacity, attempt.ran, held);
    for (const std::string& name : attempt.nodes) {
      if (const auto machine = machines.find(name); machine != machines.end())
        machine->second.add(&Levels::allocated, attempt.ran, held / static_cast<double>(attempt.nodes.size()));
    }
  }
  for (const auto& [name, timeline] : machines) {
    timeline.sweep([&](const Period& stretch, const Levels& is) {
      const double free = std::max(is.capacity - is.allocated, 0.0);
      pool.add(&Levels::capacity, stretch, is.capacity);
      const auto cause = is.planned_down > 0 ? &Levels::planned_down : is.down > 0 ? &Levels::down : &Levels::kept;
      if (is.*cause > 0) pool.add(cause, stretch, free);
    });
  }

  Utilisation total;
  pool.sweep([&](const Period& stretch, const Levels& is) {
    const auto seconds = static_cast<double>(stretch.length());
    const double free = std::max(is.capacity - is.allocated - is.down - is.planned_down, 0.0);
    const double reserved = std::clamp(is.kept + is.wanted, 0.0, free);
    total.allocated += is.allocated * seconds;
    total.down += is.down * seconds;
    total.planned_down += is.planned_down * seconds;
    total.reserved += reserved * seconds;
    total.idle += (free - reserved) * seconds;
    total.reported += is.capacity * seconds;
  });
  return total;
}

}  // namespace allot::tools::slurm
