#include "negotiator/scheduler/group.h"

namespace allot::negotiator::scheduling {

Bid::Rare& Bid::rare() {
  if (!rare_) rare_ = std::make_unique<Rare>();
  return *rare_;
}

void Bid::set_block(const Block& block) {
  cause = block.cause;
  earmarkable = block.earmarkable;
  if (!rare_ && block.gate == Gate{} && block.barrier == Barrier{} && block.refused == nullptr) return;
  rare().gate = block.gate;
  rare().barrier = block.barrier;
  rare().refused = block.refused;
}

void Bid::set_obstacle(std::unique_ptr<const Blocker> obstacle) {
  if (rare_ || obstacle) rare().obstacle = std::move(obstacle);
}

bool Bid::depends_on_open_machines() const {
  return group->shape->machines() > 1 ||
         (obstacle() != nullptr && obstacle()->kind == BlockKind::no_machine && !obstacle()->never);
}

void Bid::watch(Watchers& watchers) {
  if (watchers.insert(this).second) rare().watching.push_back(&watchers);
}

void Bid::stop_watching() {
  if (!rare_) return;
  for (Watchers* watchers : rare_->watching) watchers->erase(this);
  rare_->watching.clear();
}

Bid::Ways& Bid::ways() {
  if (has_plain_ways()) rare().ways = std::make_unique<Ways>();
  return *rare_->ways;
}

void Bid::forget_prices() {
  tariff = nullptr;
  if (rare_) rare_->ways = nullptr;
  set_block({});
}

}  // namespace allot::negotiator::scheduling
