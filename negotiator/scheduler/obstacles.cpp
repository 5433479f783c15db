#include "negotiator/scheduler/obstacles.h"

#include "config/rules/access.h"
#include "config/rules/terms.h"
#include "negotiator/scheduler/demand.h"
#include "negotiator/scheduler/ways.h"
#include "schema/base/units.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/slot_match.h"

namespace allot::negotiator::scheduling {
namespace {

void add_partition_obstacles(const Pool& pool, const Bid& bid, std::vector<Blocker>& found) {
  const JobFacts& facts = bid.lane->facts;
  if (facts.partition.empty()) return;
  const PartitionSpec* partition = pool.rules->partition(facts.partition);
  const auto add = [&](const std::string& reason, const std::string& field, const std::string& words, bool never) {
    found.push_back(
        plain_blocker(BlockKind::partition, reason, fmt::format("partition {} {}", facts.partition, words), never));
    found.back().limit = field;
    found.back().key = "partition " + facts.partition;
    if (partition != nullptr) found.back().origin = partition->origin;
  };
  if (partition == nullptr) return add("PartitionConfig", "PartitionName", "no longer exists", true);
  if (partition->state == PartitionState::down) add("PartitionDown", "State", "is down", false);
  if (partition->state == PartitionState::inactive) add("PartitionInactive", "State", "is inactive", false);
  if (const auto closed = config::closed_partition(*pool.rules, *partition, facts))
    add(closed->reason, closed->field, closed->words, true);
}

void add_broken_bounds(const Pool& pool, const Bid& bid, std::vector<Blocker>& found) {
  const config::JobSize size{bid.group->shape->machines(), Amount{bid.wanted(ResourceId::cpu)},
                             Amount{bid.wanted(ResourceId::memory)}, bid.lane->exclusive};
  for (const auto broken : {config::broken_partition_bounds, config::broken_memory_caps}) {
    for (Blocker& bound : broken(*pool.rules, bid.lane->facts, size)) found.push_back(std::move(bound));
  }
}

std::optional<Blocker> reservation_obstacle(const Pool& pool, const Bid& bid) {
  const std::string& name = bid.lane->facts.reservation;
  if (name.empty()) return std::nullopt;
  const Reservation* reservation = bid.lane->stay.reservation;
  const bool is_over = reservation == nullptr || end_of(*reservation) <= pool.now;
  if (!is_over && (reservation->floats_ahead || reservation->start <= pool.now)) return std::nullopt;
  Blocker blocker = plain_blocker(
      BlockKind::reserved, "Reservation",
      is_over ? fmt::format("its reservation {} has ended", name)
              : fmt::format("its reservation {} begins at {}", name, format_timestamp(reservation->start)),
      is_over);
  blocker.limit = name;
  return blocker;
}

Blocker unsuitable_machines(Pool& pool, const Bid& bid) {
  const JobFacts& facts = bid.lane->facts;
  std::vector<const Machine*> machines;
  for (const auto& [name, host] : pool.hosts.all()) {
    if (host.slots.empty()) continue;
    const SlotClass& kind = *host.slots.front().kind;
    if (in_partition(kind, facts.partition) && in_reservation(kind, facts.reservation))
      machines.push_back(&host.machine);
  }
  const Reservation* reservation = bid.lane->stay.reservation;
  if (machines.empty() && reservation != nullptr && !reservation->nodes.empty() &&
      std::ranges::all_of(reservation->nodes,
                          [&](const std::string& name) { return pool.hosts.find(name) != nullptr; })) {
    return plain_blocker(
        BlockKind::no_machine, "BadConstraints",
        fmt::format("its reservation {} has no machine in partition {}", reservation->name, facts.partition), true);
  }
  const std::vector<NodeSpec>& nodes = pool.settings().nodes;
  if (machines.empty() ||
      std::any_of(nodes.begin(), nodes.end(), [&](const NodeSpec& node) { return !pool.hosts.find(node.name); })) {
    return plain_blocker(BlockKind::no_machine, "ReqNodeNotAvail", "no machine that suits it has joined the pool");
  }
  const std::string why =
      why_never_fits(config::terms_in(*pool.rules, demand_of(pool, *bid.group).request, facts.partition, pool.now),
                     machines)
          .value_or("its requirements, or the machines' START, rule out every machine that is large enough");
  return plain_blocker(BlockKind::no_machine, "BadConstraints",
                       within_partition(facts, pool.settings().partitions.size(), why), true);
}

std::optional<Blocker> match_obstacle(const Match& match) {
  if (!match.is_complete())
    return pool_blocker("its user's jobs have costly expressions, and it is still being matched against the machines");
  if (match.too_costly.empty()) return std::nullopt;
  return plain_blocker(BlockKind::no_machine, "BadConstraints", match.too_costly, true);
}

std::optional<Blocker> machine_obstacle(Pool& pool, Bid& bid) {
  if (auto unmatched = match_obstacle(*bid.lane->match)) return unmatched;
  const int64_t machines = bid.group->shape->machines();
  std::optional<Blocker> ruled_out;
  std::vector<Seat> open;
  std::vector<Seat> known;
  Way scratch;
  for (const Fit& fit : bid.lane->match->fits) {
    for (const Way& way : ways_of(pool, bid, fit, scratch)) {
      if (way.tariff != nullptr && !way.tariff->impossible.empty()) {
        if (bid.tariff->impossible.empty()) ruled_out = way.tariff->impossible.front();
        if (bid.tariff->impossible.empty()) continue;
      }
      if (const auto barrier = lasting_barrier(*fit.kind, bid.lane->stay, way.want, machines, pool.now)) {
        ruled_out = barrier_blocker(*barrier, bid.lane->stay, pool.now);
        continue;
      }
      for (SlotState* slot : fit.kind->members) {
        if (!slot->could_hold(way.want)) continue;
        if (machines == 1 && slot->indexed) return std::nullopt;
        known.push_back({slot});
        if (slot->indexed) open.push_back({slot});
      }
      break;
    }
  }
  if (!take_machines(bid, open).empty()) return std::nullopt;
  if (take_machines(bid, known).empty()) return ruled_out ? *ruled_out : unsuitable_machines(pool, bid);
  return plain_blocker(
      BlockKind::no_machine, "ReqNodeNotAvail",
      machines == 1
          ? "every machine that suits it is drained or away"
          : fmt::format("it needs {} machines, and too many of those that suit it are drained or away", machines));
}

}  // namespace

Blocker plain_blocker(BlockKind kind, const std::string& reason, std::string detail, bool never) {
  return {.kind = kind, .never = never, .reason = reason, .slurm_reason = reason, .detail = std::move(detail)};
}

std::vector<Blocker> obstacles_of(Pool& pool, Bid& bid) {
  std::vector<Blocker> found;
  add_partition_obstacles(pool, bid, found);
  add_broken_bounds(pool, bid, found);
  found.insert(found.end(), bid.tariff->impossible.begin(), bid.tariff->impossible.end());
  auto reserved = reservation_obstacle(pool, bid);
  // A reservation that has ended has no machines to speak of.
  auto unsuited = reserved && reserved->never ? std::nullopt : machine_obstacle(pool, bid);
  if (reserved) found.push_back(*std::move(reserved));
  if (unsuited) found.push_back(*std::move(unsuited));
  return found;
}

void screen(Pool& pool, Bid& bid) {
  if (bid.tariff != nullptr) return;
  bid.tariff = price_on(pool, bid, {});
  TariffPtr& usual = bid.lane->usual_tariff;
  if (usual != nullptr && *usual == *bid.tariff) bid.tariff = usual;
  usual = bid.tariff;
  std::vector<Blocker> obstacles = obstacles_of(pool, bid);
  bid.set_obstacle(obstacles.empty() ? nullptr : std::make_unique<Blocker>(std::move(obstacles.front())));
}

}  // namespace allot::negotiator::scheduling
