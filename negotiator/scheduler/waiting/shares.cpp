#include "negotiator/scheduler/waiting/shares.h"

#include <algorithm>
#include <cmath>

#include "config/rules/job_rules.h"

namespace allot::negotiator::scheduling {

double ShareLine::fill() const {
  return spec->weight == Amount{} ? HUGE_VAL : static_cast<double>(held->occupancy.held) / spec->weight.real();
}

double Sharing::guaranteed(const ShareLine& line) const {
  const Total seats = token->maximum().value_or(Amount{}).ticks - token->elsewhere;
  return static_cast<double>(std::max<Total>(seats, 0) * line.spec->weight.ticks) /
         static_cast<double>(spec->weights.ticks);
}

std::vector<ShareLine*> Sharing::in_order() {
  std::vector<ShareLine*> ordered;
  for (ShareLine& line : lines) {
    if (!line.waiting.empty()) ordered.push_back(&line);
  }
  std::ranges::stable_sort(ordered, {}, &ShareLine::fill);
  return ordered;
}

const ShareLine* Sharing::line_of(const Charges& charges) const {
  const auto found =
      std::ranges::find_if(lines, [&](const ShareLine& line) { return charges.amount_on(*line.held) > 0; });
  return found == lines.end() ? nullptr : &*found;
}

void Shares::make(const Context& context, Ledger& ledger) {
  for (const config::SharedResource& shared : context.layout->shared_resources()) {
    Sharing& sharing = sharings_.emplace_back(Sharing{&shared});
    if (!shared.by_group)
      sharing.token = &ledger.counter_for(config::token_rule(context.settings(), shared.resource, {}));
    for (const config::GuaranteedShare& share : shared.shares)
      sharing.lines.push_back({&share, &ledger.counter_for({.counter = share.counter})});
  }
}

std::vector<SharePlace> Shares::places_of(const config::Rulebook& rules, const JobFacts& facts, const Tres& tokens) {
  std::vector<SharePlace> places;
  for (Sharing& sharing : sharings_) {
    if (sharing.token != nullptr && !tokens.contains(sharing.spec->resource)) continue;
    places.push_back(
        {&sharing, &sharing.lines[sharing.spec->share_of(rules.policy().settings, facts, rules.lineage(facts))]});
  }
  return places;
}

}  // namespace allot::negotiator::scheduling
