#include "negotiator/scheduler/waiting/shapes.h"

#include "config/rules/access.h"
#include "config/rules/terms.h"
#include "schema/resources/request_check.h"
#include "schema/resources/spread.h"

namespace allot::negotiator::scheduling {

PartitionRequest Shapes::make_terms(Request request, const std::string& partition, const Tres& tokens,
                                    const std::string& reservation) {
  request.tokens = tokens;
  request.facts.reservation = reservation;
  const Request filled = config::terms_in(*context_.rules, request, partition, context_.now);
  PartitionRequest terms{
      .facts = filled.facts, .machines = std::max(filled.machines, 1), .exclusive = filled.exclusive};
  if (filled.spread) {
    terms.spread = std::make_shared<const SpreadTerms>(SpreadTerms{.request = {.per_machine = filled.per_machine,
                                                                               .machines = filled.machines,
                                                                               .exclusive = filled.exclusive,
                                                                               .spread = filled.spread},
                                                                   .per_unit = hosts_.wants_of(filled.spread->per_unit),
                                                                   .in_all = hosts_.wants_of(least_total(filled)),
                                                                   .most_machines = most_machines_of(filled),
                                                                   .most_units = most_units_on_each(*filled.spread)});
  }
  if (partition != request.facts.partition) terms.wants = hosts_.wants_of(filled.per_machine);
  terms.whole_cores = config::gives_whole_cores(*context_.rules, partition);
  terms.memory_per_cpu = (partition != request.facts.partition ? filled : request).memory_per_cpu;
  terms.span = preemption_.span_of(terms.facts);
  if (const PartitionSpec* spec = context_.rules->partition(partition); spec != nullptr && spec->max_cpus_per_node)
    terms.most_cpus = Amount::whole(*spec->max_cpus_per_node).ticks;
  terms.wants_user_alone = has_exclusive_users(*context_.rules, partition);
  terms.minds_users = std::ranges::any_of(context_.settings().partitions, &PartitionSpec::exclusive_user);
  terms.matching = matches_.get(match_key(request, partition), [&] { return new_match(hosts_); });
  terms.tokens = &tokens;
  terms.shares = shares_.places_of(*context_.layout, terms.facts, tokens);
  terms.line = &usage_.line_for(terms.facts);
  terms.preemptor = preemption_.preemptor_for(terms.facts);
  if (weighs_age(context_.settings())) terms.accrual_rules = context_.rules->accrual_rules_for(terms.facts);
  return terms;
}

const std::shared_ptr<Shape>& Shapes::of(const Request& request) {
  Request sizeless = request;
  if (sizeless.other_partitions.empty() && !sizeless.spread) sizeless.per_machine.clear();
  return shapes_.get(wire::encode(sizeless), [&] {
    return std::make_shared<Shape>(Shape{.request = sizeless, .distinctions = distinctions_of(sizeless)});
  });
}

void Shapes::work_out(Shape& shape, size_t groups) {
  const Request& request = shape.request;
  for (size_t i = 0; i <= request.other_partitions.size(); ++i) {
    const std::string& partition = i == 0 ? request.facts.partition : request.other_partitions[i - 1];
    for (const Tres* tokens : token_choices(request))
      shape.terms.push_back(make_terms(request, partition, *tokens, request.facts.reservation));
  }
  // These come last, so that the others keep their places when a reservation comes or goes. They rank first even so.
  for (size_t i = 0, plain = shape.terms.size(); i < plain; ++i) {
    const JobFacts facts = shape.terms[i].facts;
    const Tres& tokens = *shape.terms[i].tokens;
    for (const Reservation* magnet :
         config::reservations_attracting(*context_.layout, facts, tokens, request.reservation_groups, context_.now))
      shape.terms.push_back(make_terms(request, facts.partition, tokens, magnet->name));
  }
  if (unmatched_.advance(shape, context_.now)) return use_matches(shape, groups);
  for (PartitionRequest& terms : shape.terms) terms.match = new_match(hosts_);
}

void Shapes::use_matches(Shape& shape, size_t groups) {
  for (PartitionRequest& terms : shape.terms) {
    terms.match = terms.matching;
    // Finding their groups costs a look at every group, so a larger queue reads the clock less often.
    if (terms.match->reads_time) rematch_at_ = std::min(rematch_at_, context_.now + Seconds(1) + Millis(groups));
  }
}

std::unordered_set<Shape*> Shapes::renew_timed_matches() {
  rematch_at_ = kForever;
  shapes_.sweep();
  matches_.drop_if([](const Match& match) { return match.reads_time && match.is_complete(); });
  std::unordered_set<Shape*> renewed;
  for (const auto& [key, shape] : shapes_) {
    for (PartitionRequest& terms : shape->terms) {
      if (!terms.matching->reads_time || !terms.matching->is_complete()) continue;
      Request request = shape->request;
      request.facts.reservation = terms.facts.reservation;
      terms.matching = matches_.get(match_key(request, terms.facts.partition), [&] { return new_match(hosts_); });
      renewed.insert(shape.get());
    }
  }
  return renewed;
}

void Shapes::clear_derived() {
  for (const auto& entry : shapes_) entry.second->terms.clear();
  matches_.clear();
  unmatched_.clear();
  rematch_at_ = kForever;
}

}  // namespace allot::negotiator::scheduling
