#include "negotiator/scheduler/machines/match.h"

#include <algorithm>
#include <cmath>

#include "negotiator/scheduler/machines/slot_ad.h"
#include "schema/base/clock.h"
#include "schema/classad/evaluate.h"
#include "schema/classad/meter.h"
#include "schema/jobs/job_attributes.h"
#include "schema/resources/features.h"
#include "schema/resources/limit_list.h"
#include "schema/resources/slot_match.h"
#include "schema/resources/spread.h"

namespace allot::negotiator::scheduling {
namespace {

// For a job's expressions on one class. The longest list of plain tests that a submission may have is within it.
constexpr int64_t kClassAllowance = 4 * classad::kJobAllowance;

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

uint64_t choices_met(const std::string& features, const Machine& machine) {
  const std::vector<std::string> choices = feature_choices(features);
  uint64_t met = choices.empty() ? 1 : 0;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (const auto holds = has_features(choices[i], machine.features); holds && *holds) met |= uint64_t{1} << i;
  }
  return met;
}

// By the job's own expressions. Absent if they rule the class out.
std::optional<Fit> fit_on(SlotClass& kind, const Request& request, const classad::Ad& job, WallTime now) {
  const classad::Context context = facing(job, kind.ad, now);
  if (job.find(attr::kRequirements) != nullptr && !classad::evaluate_attribute(attr::kRequirements, context).is_true())
    return std::nullopt;
  const double rank = classad::evaluate_attribute(attr::kRank, context).as_real().value_or(0);
  Fit fit{.kind = &kind, .rank = std::isnan(rank) ? 0 : rank};
  if (job.find(attr::kRequireGpus) != nullptr) {
    fit.gpus = allowed_gpus(kind, job, now);
    if (std::ranges::count(fit.gpus, true) == 0) return std::nullopt;
  }
  if (request.spread) fit.feature_choices = choices_met(request.features, kind.members.front()->host->machine);
  if (!request.tokens_depend_on_machine) return fit;
  fit.tokens = tokens_on(kind, job, now);
  return fit.tokens == nullptr ? std::nullopt : std::optional(std::move(fit));
}

// Whether it meets every clause of the job's requirements that does not read the clock, and some other does.
bool may_satisfy_later(const classad::Ad& job, const SlotClass& kind, WallTime now) {
  return reads_time(job, attr::kRequirements) &&
         std::ranges::all_of(job.find(attr::kRequirements)->clauses(), [&](const classad::Expr& clause) {
           return may_read_time(clause, job) || satisfies(clause, job, kind, now);
         });
}

void give_up(Match& match, std::string why) {
  const size_t classes = match.class_set.size();
  match = {.class_set = std::string(classes, '0'), .tested = classes, .too_costly = std::move(why)};
}

// A START that passes the budget may be the machine's fault, so it rules out only that class.
void test_class(Match& match, SlotClass& kind, const Request& request, const classad::Ad& job, WallTime now) {
  if (!allows_machine(request, kind.members.front()->host->machine)) return;
  const bool has_timed_start = start_reads_time(kind);
  match.reads_time = match.reads_time || has_timed_start;
  const classad::Meter meter(kClassAllowance);
  std::optional<Fit> fit = fit_on(kind, request, job, now);
  if (meter.overrun()) return give_up(match, meter.complaint());
  if (!fit || !start_accepts(kind, job, now)) {
    if (match.reads_time && !match.waits_for_the_clock) {
      match.waits_for_the_clock =
          fit ? has_timed_start
              : may_satisfy_later(job, kind, now) && (has_timed_start || start_accepts(kind, job, now));
    }
    return;
  }
  match.class_set[kind.number] = '1';
  match.fits.push_back(*std::move(fit));
}

void read_job(Match& match, const Request& request, const classad::Ad& job) {
  match.reads_time = reads_time(job, attr::kRequirements) || reads_time(job, attr::kRank);
  if (request.tokens_depend_on_machine) return;
  const classad::Meter meter(classad::kJobAllowance);
  const auto spelt = normalise_limit_list(job.get_string(attr::kConcurrencyLimits).value_or(""));
  if (spelt) match.limits = *spelt;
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

AllowedGpus allowed_gpus(const SlotClass& kind, const classad::Ad& job, WallTime now) {
  const classad::Expr* required = job.find(attr::kRequireGpus);
  const Slot& slot = *kind.members.front()->spec;
  AllowedGpus allowed;
  for (const Device& device : slot.devices) {
    if (device.resource != "gres/gpu") continue;
    allowed.push_back(required == nullptr ||
                      classad::evaluate(*required, facing(job, gpu_ad(kind.ad, slot, device), now)).is_true());
  }
  return allowed;
}

bool may_read_time(const classad::Expr& clause, const classad::Ad& job) {
  return clause.reads_time() || std::ranges::any_of(clause.references(), [&](const classad::Reference& reference) {
           const classad::Expr* own = reference.scope == classad::Scope::target ? nullptr : job.find(reference.name);
           return own != nullptr && own->literal() == nullptr;
         });
}

bool start_reads_time(const SlotClass& kind) {
  return reads_time(kind.ad, "Start");
}

bool start_accepts(const SlotClass& kind, const classad::Ad& job, WallTime now) {
  const classad::Expr* start = kind.ad.find("Start");
  return start == nullptr || classad::evaluate(*start, facing(kind.ad, job, now)).is_true();
}

std::string match_key(const Request& request, const std::string& partition) {
  return wire::encode(
      Request{.facts = {.partition = partition, .reservation = request.facts.reservation},
              .machines = request.required_nodes.empty() ? 1 : static_cast<int32_t>(most_machines_of(request)),
              .features = request.features,
              .required_nodes = request.required_nodes,
              .excluded_nodes = request.excluded_nodes,
              .allowed_nodes = request.allowed_nodes,
              .ad = request.ad,
              .tokens_depend_on_machine = request.tokens_depend_on_machine,
              .spread = request.spread ? std::optional(Spread{}) : std::nullopt});
}

std::shared_ptr<Match> new_match(const Hosts& hosts) {
  return std::make_shared<Match>(Match{.class_set = std::string(hosts.classes().size(), '0')});
}

int64_t match_classes(Match& match, const Request& request, const JobFacts& facts, const Hosts& hosts, WallTime now,
                      int64_t allowance) {
  const classad::Meter meter;
  const classad::Ad job = parse_ad(request.ad);
  if (match.tested == 0) read_job(match, request, job);
  do {
    SlotClass& kind = *hosts.classes()[match.tested++];
    classad::Meter::charge(classad::Budget::kStep);
    if (in_partition(kind, facts.partition) && in_reservation(kind, facts.reservation))
      test_class(match, kind, request, job, now);
  } while (!match.is_complete() && meter.work() < allowance);
  return meter.work();
}

}  // namespace allot::negotiator::scheduling
