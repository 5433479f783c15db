#include "tests/simulation/seat_time.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "schema/resources/amount.h"
#include "schema/resources/claim_change.h"

namespace allot::faults {
namespace {

// The two clocks of one host are rounded to the millisecond apart.
constexpr Millis kRounding{2};

double as_seconds(Millis length) {
  return std::chrono::duration<double>(length).count();
}

}  // namespace

void SeatTime::watch_clock() {
  const Now now = clock();
  const Now last = std::exchange(last_clock_, now).value_or(now);
  const Millis step = std::chrono::abs((now.wall - last.wall) - (now.boot - last.boot));
  if (step > kRounding) stepped_ += step;
}

void SeatTime::on_offer(const Claim& claim) {
  tenures_[claim.id] = {claim, claim.charged, clock().boot};
}

void SeatTime::on_gone(const std::string& machine, ClaimId claim) {
  Tenure& tenure = tenures_.at(claim);
  if (machine == tenure.claim.parts.front().machine) tenure.gone = clock().boot;
}

void SeatTime::on_end_reported(ClaimId claim) {
  tenures_.at(claim).reported = clock().boot;
}

void SeatTime::on_usage(const UsageRecord& record) {
  tenures_.at(record.claim).usage = record;
}

void SeatTime::note_step(Tenure& tenure, const Claim& next, BootTime earliest) {
  Tres added = next.charged;
  for (const auto& [resource, amount] : tenure.claim.charged) added[resource] -= amount;
  tenure.claim = next;
  tenure.steps.push_back({std::move(added), tenure.outlived_a_negotiator ? tenure.offered : earliest, clock().boot});
}

// A change that was lost with its session counts as the queue stored it, without the grants that were then in flight.
void SeatTime::note_listed(Tenure& tenure, const Claim& listed) {
  const std::vector<TokenChange>& changes = listed.token_changes;
  const int64_t heard = tenure.claim.revision;
  for (size_t i = 0; i + 1 < changes.size(); ++i) {
    if (changes[i].revision <= heard) continue;
    Claim between = listed;
    between.charged = changes[i + 1].charged_before;
    note_step(tenure, between, tenure.offered);
  }
  note_step(tenure, listed, tenure.offered);
}

void SeatTime::on_heard(const FromSubmitter& message) {
  if (const auto* change = std::get_if<AmendClaim>(&message.body)) {
    Tenure& tenure = tenures_.at(change->claim);
    Claim next = tenure.claim;
    apply_change(next, *change);
    note_step(tenure, next, clock().boot);
  } else if (const auto* snapshot = std::get_if<SubmitterSnapshot>(&message.body)) {
    for (const Claim& claim : snapshot->claims) note_listed(tenures_.at(claim.id), claim);
  }
}

void SeatTime::on_crash() {
  for (auto& [id, tenure] : tenures_) {
    if (tenure.doubtful_until || tenure.reported >= stored_until_) tenure.doubtful_until = clock().boot;
    if (!tenure.reported || tenure.doubtful_until) tenure.outlived_a_negotiator = true;
    for (TokenStep& step : tenure.steps) {
      if (step.latest >= stored_until_) step = {step.added, tenure.offered};
    }
  }
}

// The end is as its machine dates it. If that clock is ahead, the negotiator has freed the tokens sooner, but not
// before the process was gone.
SeatTime::Range SeatTime::length_of(const Tenure& tenure) const {
  const auto since_offer = [&](std::optional<BootTime> time) {
    return as_seconds(time.value_or(tenure.offered) - tenure.offered);
  };
  if (!tenure.usage) return {0, tenure.doubtful_until ? since_offer(tenure.doubtful_until) + as_seconds(stepped_) : 0};
  const double dated = as_seconds(tenure.usage->ended - tenure.usage->started);
  const double least = std::min(dated, since_offer(tenure.gone) - as_seconds(kRounding));
  // An end that is dated before the start is taken to be when the negotiator hears of it.
  const double most = dated > 0 ? dated : since_offer(tenure.reported) + as_seconds(kRounding);
  return {std::max(least - as_seconds(stepped_), 0.0), most + as_seconds(stepped_)};
}

SeatTime::Range SeatTime::seat_seconds(const Tenure& tenure, const std::string& resource) const {
  const Range length = length_of(tenure);
  const double blur = as_seconds(stepped_ + kRounding);
  const auto held_for = [&](double end, bool most) {
    double sum = amount_of(tenure.first_charged, resource).real() * end;
    for (const TokenStep& step : tenure.steps) {
      const double added = amount_of(step.added, resource).real();
      const double early = as_seconds(step.earliest - tenure.offered) - blur;
      const double late = step.latest ? as_seconds(*step.latest - tenure.offered) + blur : end;
      sum += added * (end - std::clamp((added > 0) == most ? early : late, 0.0, end));
    }
    return std::max(sum, 0.0);
  };
  Range range{held_for(length.least, false), held_for(length.most, true)};
  if (!tenure.usage || !tenure.outlived_a_negotiator) return range;
  // A later negotiator may know the attempt only by its usage.
  const double reported = amount_of(tenure.usage->charged, resource).real();
  return {std::min(range.least, reported * length.least), std::max(range.most, reported * length.most)};
}

double SeatTime::seconds_in_doubt() const {
  double sum = 0;
  for (const auto& [id, tenure] : tenures_) sum += tenure.usage ? 0 : length_of(tenure).most;
  return sum;
}

SeatTime::Totals SeatTime::totals() const {
  Totals totals;
  for (const auto& [id, tenure] : tenures_) {
    Tres resources = tenure.first_charged;
    for (const TokenStep& step : tenure.steps) resources.insert(step.added.begin(), step.added.end());
    for (const auto& [resource, amount] : resources) {
      if (!resource.starts_with(kTokenPrefix)) continue;
      const Range own = seat_seconds(tenure, resource);
      Range& total =
          totals[{resource.substr(kTokenPrefix.size()), tenure.claim.facts.user, tenure.claim.facts.account}];
      total = {total.least + own.least, total.most + own.most};
    }
  }
  return totals;
}

std::string SeatTime::disagreement(const LimitHistory& history) const {
  constexpr double kNothing = 1e-6;
  Totals expected = totals();
  std::map<Totals::key_type, double> recorded;
  for (const LimitPast& past : history.limits) {
    if (past.present.peak_waiting != 0 || past.present.peak != Amount{})
      return fmt::format("the pool is idle, but the record has jobs that hold or wait for {}", past.id.limit);
    double sum = 0;
    for (const PartySums& party : past.total.parties) {
      sum += party.used_s;
      if (!past.id.token) continue;
      recorded[{past.id.limit, party.user, party.account}] = party.used_s;
      expected.try_emplace({past.id.limit, party.user, party.account});
    }
    if (std::abs(sum - past.total.used_s) > kNothing)
      return fmt::format("the users of {} add up to {} s, and its total is {} s", past.id.limit, sum,
                         past.total.used_s);
  }
  for (const auto& [key, range] : expected) {
    const auto& [token, user, account] = key;
    if (recorded[key] >= range.least - kNothing && recorded[key] <= range.most + kNothing) continue;
    return fmt::format("{} in {} held {} for {:.3f} to {:.3f} seat-seconds, but the record has {:.3f}", user, account,
                       token, range.least, range.most, recorded[key]);
  }
  return "";
}

}  // namespace allot::faults
