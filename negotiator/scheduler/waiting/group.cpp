#include "negotiator/scheduler/waiting/group.h"

namespace allot::negotiator::scheduling {

Candidate::Rare& Candidate::rare() {
  if (!rare_) rare_ = std::make_unique<Rare>();
  return *rare_;
}

void Candidate::set_block(const Block& block) {
  cause = block.cause;
  earmarkable = block.earmarkable;
  if (!rare_ && block.gate == Gate{} && block.barrier == Barrier{} && block.refused == nullptr) return;
  rare().gate = block.gate;
  rare().barrier = block.barrier;
  rare().refused = block.refused;
}

void Candidate::set_obstacle(std::unique_ptr<const Blocker> obstacle) {
  if (rare_ || obstacle) rare().obstacle = std::move(obstacle);
}

bool Candidate::depends_on_open_machines() const {
  return !takes_one_slot() ||
         (obstacle() != nullptr && obstacle()->kind == BlockKind::no_machine && !obstacle()->never);
}

int64_t Candidate::wanted_in_all(ResourceId id) const {
  if (terms->spread == nullptr) return narrowed(Total{wanted(id)} * terms->machines);
  const auto found = std::ranges::find(terms->spread->in_all, id, &Want::id);
  return found == terms->spread->in_all.end() ? 0 : found->amount;
}

void Candidate::watch(Watchers& watchers) {
  if (watchers.insert(this).second) rare().watching.push_back(&watchers);
}

void Candidate::stop_watching() {
  if (!rare_) return;
  for (Watchers* watchers : rare_->watching) watchers->erase(this);
  rare_->watching.clear();
}

Candidate::OptionsByClass& Candidate::options() {
  if (!rare().options) rare().options = std::make_unique<OptionsByClass>();
  return *rare_->options;
}

bool Candidate::is_plainly_blocked() const {
  return charges != nullptr && (cause == Cause::obstacle || (cause == Cause::gate && gate()->is_shut()));
}

void Candidate::join(WaitList& list) {
  std::forward_list<Entry>& entries = rare().further;
  if (std::ranges::find(entries, &list, &Entry::list) == entries.end()) list.insert(entries.emplace_front(), *this);
}

void Candidate::leave(const WaitList& list) {
  if (!rare_) return;
  const auto found = std::ranges::find(rare_->further, &list, &Entry::list);
  if (found == rare_->further.end()) return;
  WaitList::remove(*found);
  rare_->further.remove_if([](const Entry& entry) { return entry.list() == nullptr; });
}

std::vector<WaitList*> Candidate::leave_further_lists() {
  std::vector<WaitList*> left;
  if (!rare_) return left;
  for (Entry& entry : rare_->further) {
    left.push_back(entry.list());
    WaitList::remove(entry);
  }
  rare_->further.clear();
  return left;
}

void Candidate::forget_charges() {
  charges = nullptr;
  if (rare_) rare_->options = nullptr;
  set_block({});
}

Demand demand_of(const Group& group, const Hosts& hosts) {
  Demand demand{group.name->group, group.count,    group.cluster, group.first_proc,    group.submitted,
                group.eligible,    group.priority, group.nice,    group.shape->request};
  demand.fixed_priority = group.fixed_priority;
  for (const Want& want : group.wants) demand.request.per_machine[hosts.resource_name(want.id)] = {want.amount};
  return demand;
}

}  // namespace allot::negotiator::scheduling
