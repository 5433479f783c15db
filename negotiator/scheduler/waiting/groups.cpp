#include "negotiator/scheduler/waiting/groups.h"

#include "schema/jobs/job_attributes.h"
#include "schema/resources/amount.h"
#include "schema/resources/request_check.h"

namespace allot::negotiator::scheduling {
namespace {

// Each candidate has a serial of its own, and how many a group has depends on the reservations.
constexpr int64_t kSerialsInGroup = 1 << 20;

void join_share_lines(Candidate& candidate) {
  for (const SharePlace& place : candidate.terms->shares) candidate.join(place.line->waiting);
}

}  // namespace

void Groups::rank(Candidate& candidate) {
  order_.rank(candidate, order_.weighs_size() ? options_.charged_on(candidate, {}) : Tres{}, context_.now);
}

// A reserve grows with the short jobs that wait for its machines.
void Groups::count_toward_reserves(const Group& group, int64_t jobs) {
  for (ReservedAmount& reserved : reserved_amounts_) {
    if (reserved.reservation != nullptr) continue;
    const auto is_insider = [&](const Candidate& candidate) {
      const auto suits = [&](const SlotClass* kind) { return candidate.terms->match->includes(*kind); };
      return reserved.role_of(candidate.terms->span, context_.now) == ReservedAmount::Role::insider &&
             (reserved.token != nullptr || std::any_of(reserved.classes.begin(), reserved.classes.end(), suits));
    };
    const auto inside = std::find_if(group.candidates.begin(), group.candidates.end(), is_insider);
    if (inside == group.candidates.end()) continue;
    const int64_t each = reserved.token != nullptr ? amount_of(*inside->terms->tokens, reserved.resource).ticks
                                                   : inside->wanted_in_all(reserved.id);
    const int64_t before = reserved.size();
    // A job that the reserve could never hold does not make it grow.
    if (each <= reserved.maximum) reserved.insiders_wait += Total{each} * jobs;
    if (reserved.size() >= before) continue;
    for (ReservedAmount& eased : reserved_amounts_) {
      if (eased.binding &&
          (&eased == &reserved || std::ranges::count(eased.rivals, &reserved, &ReservedAmount::Rival::amount) > 0))
        wait_lists_.note_freed(eased);
    }
  }
}

GroupName Groups::name_of(const std::string& submitter, GroupId group) {
  return {&*submitters_.try_emplace(submitter, static_cast<int32_t>(submitters_.size())).first, group};
}

Group* Groups::find(const GroupKey& key) {
  const auto found = groups_.find(name_of(key.submitter, key.group));
  return found == groups_.end() ? nullptr : &found->second;
}

Group& Groups::add(const GroupKey& key) {
  auto& [name, group] = *groups_.try_emplace(name_of(key.submitter, key.group)).first;
  group.name = &name;
  return group;
}

void Groups::erase(Group& group) {
  ALLOT_INVARIANT(group.count == 0);
  groups_.erase(GroupName(*group.name));
}

bool Groups::describe(Group& group, const Demand& demand) {
  group.shape = shapes_.of(demand.request);
  if (takes_part_of_a_gpu(demand.request.per_machine) || demand.request.ad.contains(attr::kRequireGpus))
    hosts_.count_gpus_singly();
  const bool classes_suit = hosts_.is_classified() && !hosts_.lacks_gpu_columns() &&
                            (!group.shape->terms.empty() || hosts_.notice(group.shape->distinctions));
  // Users who have used the same go in the order in which they were first seen, whenever their candidates are made.
  if (!classes_suit) usage_.line_for(demand.request.facts);
  group.wants = hosts_.wants_of(demand.request.per_machine);
  group.count = std::max<int64_t>(demand.count, 0);
  group.cluster = demand.cluster;
  group.first_proc = static_cast<int32_t>(std::clamp<int64_t>(demand.first_proc, 0, INT32_MAX));
  group.submitted = demand.submitted;
  group.eligible = std::max(demand.eligible, demand.submitted);
  group.ages_from = context_.settings().priority.accrue_always ? group.submitted : group.eligible;
  group.priority = demand.priority;
  group.nice = demand.nice;
  group.fixed_priority = static_cast<uint32_t>(std::clamp<int64_t>(demand.fixed_priority, 0, UINT32_MAX));
  group.serial = next_serial_;
  next_serial_ += kSerialsInGroup;
  return classes_suit;
}

void Groups::clear_derived() {
  for (auto& entry : groups_) entry.second.candidates.clear();
  shapes_.clear_derived();
}

void Groups::promote(Group& group) {
  group.promoted = next_serial_++;
  rerank(group);
}

void Groups::demote(Group& group) {
  if (std::exchange(group.promoted, 0) > 0) rerank(group);
}

void Groups::make_candidates(Group& group) {
  Shape& shape = *group.shape;
  if (shape.terms.empty()) shapes_.work_out(shape, groups_.size());
  group.candidates.clear();
  group.candidates.resize(shape.terms.size());
  for (size_t i = 0; i < group.candidates.size(); ++i) {
    group.candidates[i].group = &group;
    group.candidates[i].terms = &shape.terms[i];
    rank(group.candidates[i]);
  }
}

void Groups::enqueue(Group& group) {
  make_candidates(group);
  const auto is_matching = [](const PartitionRequest& terms) { return terms.match != terms.matching; };
  if (std::ranges::any_of(group.shape->terms, is_matching)) shapes_.unmatched().add(group);
  if (group.count == 0) return;
  count_toward_reserves(group, group.count);
  for (Candidate& candidate : group.candidates) {
    join_share_lines(candidate);
    wait_lists_.make_ready(candidate);
  }
}

void Groups::match_more() {
  const auto has_shape = [&](const GroupName& name, const Shape& shape) {
    const auto found = groups_.find(name);
    return found != groups_.end() && found->second.shape.get() == &shape;
  };
  for (const MatchQueue::Waiting& matched : shapes_.unmatched().take_turn(has_shape, context_.now)) {
    std::vector<Group*> groups;
    for (const GroupName& name : matched.groups) {
      if (has_shape(name, *matched.shape)) groups.push_back(&groups_.at(name));
    }
    use_matches(*matched.shape, groups);
  }
}

void Groups::use_matches(Shape& shape, const std::vector<Group*>& groups) {
  for (Group* group : groups) {
    count_toward_reserves(*group, -group->count);
    for (Candidate& candidate : group->candidates) withdraw(candidate);
  }
  shapes_.use_matches(shape, groups_.size());
  for (Group* group : groups) enqueue(*group);
}

void Groups::match_again_by_the_clock() {
  const std::unordered_set<Shape*> renewed = shapes_.renew_timed_matches();
  std::unordered_map<Shape*, std::vector<Group*>> members;
  std::vector<Shape*> in_order;
  for (auto& [name, group] : groups_) {
    Shape* shape = group.shape.get();
    if (!renewed.contains(shape)) continue;
    if (members[shape].empty()) in_order.push_back(shape);
    members[shape].push_back(&group);
  }
  for (Shape* shape : in_order) {
    if (shapes_.unmatched().advance(*shape, context_.now)) {
      use_matches(*shape, members[shape]);
    } else {
      for (const Group* group : members[shape]) shapes_.unmatched().add(*group);
    }
  }
}

void Groups::set_count(Group& group, int64_t count) {
  count = std::max<int64_t>(count, 0);
  const int64_t before = std::exchange(group.count, count);
  if (count == before) return;
  wait_lists_.note_news();
  count_toward_reserves(group, count - before);
  for (Candidate& candidate : group.candidates) {
    if (count == 0) withdraw(candidate);
    if (before == 0) join_share_lines(candidate);
    if (count > before && (before == 0 || candidate.terms->preemptor.may_preempt())) wait_lists_.make_ready(candidate);
  }
  if (count > 0) return;
  group.reported = 0;
  demote(group);
}

void Groups::rerank(Group& group) {
  for (Candidate& candidate : group.candidates) {
    WaitList* parked_in = candidate.parked.list();
    WaitList* contending_in = candidate.contending.list();
    WaitList::remove(candidate.parked);
    WaitList::remove(candidate.contending);
    const std::vector<WaitList*> further = candidate.leave_further_lists();
    rank(candidate);
    for (WaitList* list : further) candidate.join(*list);
    if (parked_in != nullptr) parked_in->insert(candidate.parked, candidate);
    if (contending_in != nullptr) contending_in->insert(candidate.contending, candidate);
  }
}

void Groups::review_ages() {
  if (!weighs_age(context_.settings())) return;
  std::vector<Group*> capped;
  for (auto& [key, group] : groups_) {
    if (group.count > 0 && !group.candidates.front().terms->accrual_rules.empty()) capped.push_back(&group);
    if (!order_.ages_freely(group)) rerank(group);
  }
  std::sort(capped.begin(), capped.end(), [](const Group* a, const Group* b) {
    return std::tie(a->eligible, a->serial) < std::tie(b->eligible, b->serial);
  });
  std::map<std::string_view, Amount> older;
  for (Group* group : capped) {
    bool ages = true;
    std::set<std::string_view> counters;
    for (const config::Rule& rule : group->candidates.front().terms->accrual_rules) {
      ages = ages && (!rule.maximum || older[rule.counter] < *rule.maximum);
      counters.insert(rule.counter);
    }
    for (const std::string_view counter : counters) older[counter] += Amount::whole(ages ? group->count : 0);
    if (ages == (group->ages_from != kForever)) continue;
    group->ages_from = ages ? context_.now : kForever;
    rerank(*group);
  }
}

std::vector<Candidate*> Groups::in_order() {
  order_.catch_up(context_.now);
  std::vector<std::pair<Rank, Candidate*>> ranked;
  for (auto& [key, group] : groups_) {
    if (group.count == 0) continue;
    Candidate& best = *std::min_element(group.candidates.begin(), group.candidates.end(),
                                        [](const Candidate& a, const Candidate& b) { return a.rank() < b.rank(); });
    ranked.emplace_back(best.rank(), &best);
  }
  std::sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<Candidate*> candidates;
  candidates.reserve(ranked.size());
  for (const auto& entry : ranked) candidates.push_back(entry.second);
  return candidates;
}

void Groups::retry_on(const SlotClass& kind) {
  for (auto& [key, group] : groups_) {
    for (Candidate& candidate : group.candidates) {
      if (!candidate.terms->match->includes(kind)) continue;
      candidate.forget_charges();
      if (group.count > 0) wait_lists_.make_ready(candidate);
    }
  }
}

void Groups::recharge(const std::set<std::string_view>& tokens) {
  for (auto& [key, group] : groups_) {
    const Request& request = group.shape->request;
    const auto has_moved = [&](const auto& token) { return tokens.contains(token.first); };
    const auto names_one = [&](const Tres* choice) { return std::ranges::any_of(*choice, has_moved); };
    if (!request.tokens_depend_on_machine && std::ranges::none_of(token_choices(request), names_one)) continue;
    for (Candidate& candidate : group.candidates) {
      candidate.forget_charges();
      if (group.count > 0) wait_lists_.make_ready(candidate);
    }
  }
}

}  // namespace allot::negotiator::scheduling
