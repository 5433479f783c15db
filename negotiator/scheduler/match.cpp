#include "negotiator/scheduler/match.h"

#include <cmath>

#include "negotiator/scheduler/slot_ad.h"
#include "schema/classad/evaluate.h"
#include "schema/clock.h"
#include "schema/job_attributes.h"
#include "schema/limit_list.h"
#include "schema/slot_match.h"

namespace allot::negotiator::scheduling {
namespace {

classad::Context facing(const classad::Ad& my, const classad::Ad& target, WallTime now) {
  return {.my = &my, .target = &target, .now = unix_seconds(now)};
}

bool reads_time(const classad::Ad& ad, std::string_view name) {
  const classad::Expr* expr = ad.find(name);
  if (expr == nullptr || expr->literal() != nullptr) return false;
  const classad::References references = ad.references_of(*expr);
  return references.reads_time;
}

// Null if the expression gives something other than a list of limits, which rules the class out.
std::unique_ptr<const MachineTokens> tokens_on(const SlotClass& kind, const classad::Ad& job, WallTime now) {
  const classad::Value value = classad::evaluate_attribute(attr::kConcurrencyLimits, facing(job, kind.ad, now));
  if (value.is_undefined()) return std::make_unique<MachineTokens>();
  if (value.as_string() == nullptr) return nullptr;
  const auto tokens = parse_limit_list(*value.as_string());
  const auto limits = normalise_limit_list(*value.as_string());
  return tokens && limits ? std::make_unique<MachineTokens>(MachineTokens{*tokens, *limits}) : nullptr;
}

}  // namespace

const Fit* Match::fit_of(const SlotClass& kind) const {
  if (!includes(kind)) return nullptr;
  return &*std::partition_point(fits.begin(), fits.end(),
                                [&](const Fit& fit) { return fit.kind->number < kind.number; });
}

bool in_partition(const SlotClass& kind, const std::string& partition) {
  return partition.empty() || contains(kind.partitions, partition);
}

bool in_reservation(const SlotClass& kind, const std::string& reservation) {
  return reservation.empty() || contains(kind.reservations, reservation);
}

bool satisfies(const classad::Expr& clause, const classad::Ad& job, const SlotClass& kind, WallTime now) {
  return classad::evaluate(clause, facing(job, kind.ad, now)).is_true();
}

bool start_accepts(const SlotClass& kind, const classad::Ad& job, WallTime now) {
  const classad::Expr* start = kind.ad.find("Start");
  return start == nullptr || classad::evaluate(*start, facing(kind.ad, job, now)).is_true();
}

std::string match_key(const Request& request, const std::string& partition) {
  return wire::encode(Request{.facts = {.partition = partition, .reservation = request.facts.reservation},
                              .machines = request.required_nodes.empty() ? 1 : request.machines,
                              .features = request.features,
                              .required_nodes = request.required_nodes,
                              .excluded_nodes = request.excluded_nodes,
                              .allowed_nodes = request.allowed_nodes,
                              .ad = request.ad,
                              .tokens_depend_on_machine = request.tokens_depend_on_machine});
}

Match match_classes(const Request& request, const std::string& partition, const Hosts& hosts, WallTime now) {
  const classad::Ad job = parse_ad(request.ad);
  const classad::Expr* requirements = job.find(attr::kRequirements);
  Match match{.class_set = std::string(hosts.classes().size(), '0')};
  if (!request.tokens_depend_on_machine) {
    const auto spelt = normalise_limit_list(job.get_string(attr::kConcurrencyLimits).value_or(""));
    if (spelt) match.limits = *spelt;
  }
  match.reads_time = reads_time(job, attr::kRequirements) || reads_time(job, attr::kRank);
  for (const auto& owned : hosts.classes()) {
    SlotClass& kind = *owned;
    if (!in_partition(kind, partition) || !in_reservation(kind, request.facts.reservation)) continue;
    if (!allows_machine(request, kind.members.front()->host->machine)) continue;
    match.reads_time = match.reads_time || reads_time(kind.ad, "Start");
    if (requirements != nullptr && !satisfies(*requirements, job, kind, now)) continue;
    if (!start_accepts(kind, job, now)) continue;
    const double rank = classad::evaluate_attribute(attr::kRank, facing(job, kind.ad, now)).as_real().value_or(0);
    Fit fit{.kind = &kind, .rank = std::isnan(rank) ? 0 : rank};
    if (request.tokens_depend_on_machine) {
      fit.tokens = tokens_on(kind, job, now);
      if (fit.tokens == nullptr) continue;
    }
    match.class_set[kind.number] = '1';
    match.fits.push_back(std::move(fit));
  }
  return match;
}

}  // namespace allot::negotiator::scheduling
