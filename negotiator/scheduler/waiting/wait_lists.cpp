#include "negotiator/scheduler/waiting/wait_lists.h"

namespace allot::negotiator::scheduling {
namespace {

// With more fresh slots than this, the index is quicker than a look at each.
constexpr size_t kMostFresh = 8;

void leave_list(Candidate& candidate) {
  if (candidate.home != nullptr && candidate.home->head == &candidate) candidate.home->head = nullptr;
  WaitList::remove(candidate.parked);
}

void stop_waiting(Candidate& candidate) {
  leave_list(candidate);
  WaitList::remove(candidate.contending);
  candidate.stop_watching();
}

}  // namespace

void WaitLists::open_list(Waits& waits) {
  waits.open = true;
  if (!std::exchange(waits.queued, true)) opened_.push_back(&waits);
}

CounterWaits& WaitLists::waits_on(Counter& counter) {
  if (counter.waits == nullptr) {
    counter.waits = &counter_waits_.emplace_back();
    counter.waits->counter = counter.waits->fenced.counter = &counter;
  }
  return *counter.waits;
}

// The one resource beside CPUs and memory that its list is searched by: the most particular that it asks for.
std::optional<ResourceId> WaitLists::extra_of(const Candidate& candidate) const {
  std::optional<ResourceId> extra;
  for (const Want& want : candidate.wants()) {
    if (want.id <= ResourceId::disk) continue;
    if (!extra || hosts_.resource_name(want.id).starts_with(hosts_.resource_name(*extra) + ":")) extra = want.id;
  }
  return extra;
}

MachineWaits& WaitLists::home_of(Candidate& candidate) {
  if (candidate.home != nullptr) return *candidate.home;
  const PartitionRequest& terms = *candidate.terms;
  const auto extra = extra_of(candidate);
  const bool exclusive = terms.exclusive && !terms.most_cpus;
  const Preemptor& preemptor = terms.preemptor;
  const auto [at, is_new] = machine_waits_.try_emplace(
      fmt::format("{} {} {} {} {} {} {} {} {} {}", terms.spread != nullptr, terms.span.preemptable,
                  preemptor.for_reserve, terms.match->class_set, terms.facts.reservation,
                  extra ? static_cast<int>(*extra) : -1, exclusive, preemptor.qos ? preemptor.qos->name : "",
                  preemptor.partition_tier.value_or(-1), preemptor.resource_pool ? preemptor.resource_pool->name : ""));
  MachineWaits& waits = at->second;
  candidate.home = &waits;
  if (!is_new) return waits;
  waits.span = terms.span;
  waits.extra = extra;
  waits.exclusive = exclusive;
  waits.uneven = terms.spread != nullptr;
  waits.preemptor = preemptor;
  // Fair share changes who is first all the time, which would change reasons to no purpose.
  if (context_.settings().priority.type != PriorityType::fair_share) waits.moved = &moved_;
  for (const Fit& fit : terms.match->fits) {
    waits.classes.push_back(fit.kind);
    fit.kind->waits.push_back(&waits);
  }
  return waits;
}

MachineWaits& WaitLists::withheld_beside(MachineWaits& home) {
  if (home.withheld != nullptr) return *home.withheld;
  MachineWaits& waits = machine_waits_[std::to_string(machine_waits_.size())];
  waits.classes = home.classes;
  waits.span = home.span;
  waits.extra = home.extra;
  waits.exclusive = home.exclusive;
  waits.uneven = home.uneven;
  waits.for_room = false;
  waits.preemptor = home.preemptor;
  for (SlotClass* kind : waits.classes) kind->waits.push_back(&waits);
  home.withheld = &waits;
  return waits;
}

void WaitLists::watch_for_victims(Candidate& candidate, const Gate& gate) {
  candidate.watch(waits_on(*gate.counter).preemptors);
  if (gate.counter->reclaimable > 0 && gate.opens_by_preempting()) candidate.watch(restless_);
}

// Whatever can let the candidate start or make its reason untrue, beside what opens its list.
void WaitLists::watch_blockers(Candidate& candidate, const Attempt& failed) {
  const Block& block = failed.block;
  const Gate& gate = block.gate;
  const bool is_strict = context_.settings().earmark.strict_order;
  const bool may_preempt = candidate.terms->preemptor.may_preempt();
  candidate.stop_watching();
  for (const Gate& cap : failed.watch) {
    candidate.watch(waits_on(*cap.counter).watchers);
    if (may_preempt) watch_for_victims(candidate, cap);
  }
  if (block.cause == Cause::token_reserved) candidate.watch(waits_on(*gate.counter).watchers);
  if ((block.cause == Cause::gate || block.cause == Cause::token_reserved) && may_preempt)
    watch_for_victims(candidate, gate);
  if (block.cause == Cause::gate && is_strict && block.earmarkable)
    candidate.watch(short_of_tokens_[{gate.counter, gate.wanted - gate.maximum}]);
  if (const ReservedAmount* reserved = block.barrier.reserved;
      block.cause == Cause::barrier && reserved != nullptr &&
      reserved->role_of(candidate.terms->span, context_.now) == ReservedAmount::Role::outsider) {
    candidate.watch(short_of_reserved_[{reserved, block.barrier.wanted,
                                        reserved->rivals.empty() ? JobSpan{} : candidate.terms->span}]);
  }
  // Under strict order only a share that gathers seats has an earmark.
  if (block.cause == (is_strict ? Cause::token_fenced : Cause::fenced)) candidate.watch(fenced_);
  if (failed.capped) candidate.watch(capped_);
  if (failed.restless) candidate.watch(restless_);
  if (candidate.depends_on_open_machines()) candidate.watch(spanning_);
}

template <class Needs, class IsMet>
void WaitLists::wake_met(Needs& needs, const IsMet& is_met) {
  for (auto& [need, watchers] : needs) {
    if (std::apply(is_met, need)) wake(watchers);
  }
  std::erase_if(needs, [](const auto& entry) { return entry.second.empty(); });
}

void withdraw(Candidate& candidate) {
  stop_waiting(candidate);
  candidate.leave_further_lists();
}

void WaitLists::make_ready(Candidate& candidate) {
  has_news_ = true;
  if (candidate.parked.list() == &ready_) return;
  stop_waiting(candidate);
  ready_.insert(candidate.parked, candidate);
}

void WaitLists::wake(Watchers& watchers) {
  while (!watchers.empty()) make_ready(**watchers.begin());
}

void WaitLists::set_contending(Candidate& candidate, const Block& block) {
  const Qos* qos = block.earmarkable ? context_.rules->qos(candidate.terms->facts.qos) : nullptr;
  const bool contends =
      block.earmarkable && !context_.settings().earmark.strict_order && (qos == nullptr || !qos->no_reserve);
  const bool lacks_token =
      block.cause == Cause::gate || block.cause == Cause::token_fenced || block.cause == Cause::token_reserved;
  WaitList* list = !contends ? nullptr : lacks_token ? &token_contenders_ : &machine_contenders_;
  if (candidate.contending.list() != list) {
    WaitList::remove(candidate.contending);
    if (list != nullptr) list->insert(candidate.contending, candidate);
  }
  if (!candidate.charges->is_wide_in_tokens()) return;
  for (const Gate& gate : candidate.charges->gates) {
    if (!gate.counter->token) continue;
    CounterWaits& waits = waits_on(*gate.counter);
    contends ? candidate.join(waits.wide) : candidate.leave(waits.wide);
    if (!std::exchange(waits.has_been_wide, true)) widely_wanted_.push_back(gate.counter);
  }
}

bool WaitLists::park(Candidate& candidate, const Attempt& failed) {
  const Block& block = failed.block;
  const bool is_strict = context_.settings().earmark.strict_order;
  WaitList* list = nullptr;
  Need need{.length = candidate.terms->span.length};
  // Under strict order it must be met in its turn for machines, whatever it waits for.
  const bool bars_machines = is_strict && block.earmarkable;
  if (block.cause == Cause::gate && !bars_machines) {
    list = &waits_on(*block.gate.counter);
    need.amounts = {block.gate.wanted - block.gate.maximum};
  } else if (block.cause == Cause::token_fenced && !bars_machines) {
    list = &waits_on(*block.gate.counter).fenced;
    need.amounts = {block.gate.wanted};
  } else if (block.cause != Cause::obstacle && (block.cause != Cause::token_reserved || bars_machines)) {
    MachineWaits& home = home_of(candidate);
    // What other jobs on a machine keep it from ends with one of them, just as a lack of room does.
    const bool lacks_room =
        block.cause == Cause::machines || block.cause == Cause::partition_cpus || block.cause == Cause::other_users;
    list = lacks_room ? &home : &withheld_beside(home);
    need.amounts = {candidate.wanted(ResourceId::cpu), candidate.wanted(ResourceId::memory),
                    candidate.home->extra ? candidate.wanted(*candidate.home->extra) : 0};
    if (home.uneven) {
      need.amounts = {candidate.wanted_in_all(ResourceId::cpu), candidate.wanted_in_all(ResourceId::memory),
                      hosts_.is_ever_unconsumed(ResourceId::gpu) ? 0 : candidate.wanted_in_all(ResourceId::gpu)};
    }
  }
  const bool moves = list != candidate.parked.list();
  if (moves || need.amounts != candidate.need.amounts) {
    leave_list(candidate);
    candidate.need = need;
    if (list != nullptr) list->insert(candidate.parked, candidate);
  }
  set_contending(candidate, block);
  watch_blockers(candidate, failed);
  candidate.set_block(block);
  return moves;
}

void WaitLists::note_all_freed(MachineWaits& waits) {
  if (waits.empty()) return;
  waits.all_fresh = true;
  open_list(waits);
}

void WaitLists::note_freed(SlotState& slot) {
  freed_slots_.push_back(&slot);
  for (MachineWaits* waits : slot.kind->waits) {
    if (waits->empty()) continue;
    if (waits->fresh.size() == kMostFresh) waits->all_fresh = true;
    if (!waits->all_fresh && std::find(waits->fresh.begin(), waits->fresh.end(), &slot) == waits->fresh.end()) {
      waits->fresh.push_back(&slot);
    }
    open_list(*waits);
  }
}

void WaitLists::note_freed(Counter& counter) {
  CounterWaits* waits = counter.waits;
  if (waits == nullptr) return;
  has_news_ = true;
  wake(waits->watchers);
  if (counter.reclaimable > 0) wake(waits->preemptors);
  if (!waits->empty()) open_list(*waits);
  open_fenced(counter);
}

void WaitLists::open_fenced(const Counter& token) {
  if (token.waits != nullptr && !token.waits->fenced.empty()) open_list(token.waits->fenced);
}

void WaitLists::note_freed(ReservedAmount& reserved) {
  reserved.binding = false;
  wake(capped_);
  if (reserved.token != nullptr) note_freed(*reserved.token);
  open_fenced(reserved);
}

void WaitLists::open_fenced(const ReservedAmount& reserved) {
  if (reserved.token != nullptr) open_fenced(*reserved.token);
  for (const SlotClass* kind : reserved.classes) {
    for (MachineWaits* waits : kind->waits) note_all_freed(*waits);
  }
}

void WaitLists::wake_if_no_longer_short() {
  wake_met(short_of_reserved_, [&](const ReservedAmount* reserved, int64_t wanted, const JobSpan& span) {
    return wanted <= reserved->outsiders_room(span, context_.now);
  });
  wake_met(short_of_tokens_, [](const Counter* token, int64_t excess) { return token->has_room_for(excess); });
}

void WaitLists::note_freed(const std::vector<Counter*>& counters) {
  for (Counter* counter : counters) note_freed(*counter);
}

void WaitLists::note_everything_freed() {
  for (auto& entry : machine_waits_) note_all_freed(entry.second);
  for (CounterWaits& waits : counter_waits_) note_freed(*waits.counter);
}

void WaitLists::wake_all_on(Counter& counter) {
  has_news_ = true;
  if (counter.waits == nullptr) return;
  note_freed(counter);
  for (Waiter* waiter : counter.waits->all()) {
    auto& candidate = static_cast<Candidate&>(*waiter);
    candidate.set_block({});
    make_ready(candidate);
  }
}

void WaitLists::wake_preemptors(const Counter& counter) {
  if (counter.waits != nullptr) wake(counter.waits->preemptors);
}

void WaitLists::wake_spanning() {
  for (Candidate* candidate : spanning_) candidate->charges = nullptr;
  wake(spanning_);
  has_news_ = true;
}

void WaitLists::wake_fenced() {
  for (Candidate* candidate : std::vector(fenced_.begin(), fenced_.end())) {
    if (candidate->tried_in != context_.pass) make_ready(*candidate);
  }
}

void WaitLists::keep_open(Waits& waits) {
  if (waits.open) open_list(waits);
}

void WaitLists::add_changed_heads(std::vector<Group*>& groups) {
  for (WaitList* list : moved_) {
    auto& waits = static_cast<MachineWaits&>(*list);
    waits.has_moved = false;
    Candidate* const first = static_cast<Candidate*>(waits.first());
    if (first == waits.head) continue;
    for (const Candidate* candidate : {waits.head, first}) {
      if (candidate != nullptr) groups.push_back(candidate->group);
    }
    waits.head = first;
  }
  moved_.clear();
}

void WaitLists::end_pass(bool another_is_needed) {
  freed_slots_.clear();
  has_news_ = another_is_needed;
}

void WaitLists::clear() {
  for (const CounterWaits& waits : counter_waits_) waits.counter->waits = nullptr;
  counter_waits_.clear();
  machine_waits_.clear();
  ready_ = token_contenders_ = machine_contenders_ = {};
  widely_wanted_.clear();
  opened_.clear();
  moved_.clear();
  for (Watchers* watchers : {&restless_, &fenced_, &spanning_, &capped_}) watchers->clear();
  short_of_reserved_.clear();
  short_of_tokens_.clear();
  freed_slots_.clear();
}

}  // namespace allot::negotiator::scheduling
