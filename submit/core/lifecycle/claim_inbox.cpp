#include "submit/core/lifecycle/claim_inbox.h"

#include "submit/core/lifecycle/attempts.h"

namespace allot::submit {
namespace {

// An offer keeps its machine from others, and the negotiator ends a session that leaves one unanswered for 20 seconds.
constexpr Seconds kLongestOfferWait{5};
constexpr size_t kSmallLaunchBytes = size_t{32} << 10;

}  // namespace

void ClaimInbox::add(const Offer& offer) {
  const Group* group = context_.queue.groups().find(offer.group);
  if (group == nullptr || group->waiting == 0) return decline(context_, offer);
  const Block& block = *context_.queue.find(JobId{group->cluster, group->blocks.first_proc()});
  add(block.cluster->owner->uid,
      {offer, context_.now.boot, static_cast<size_t>(block.cluster->stored_bytes) + block.ad.size()});
}

void ClaimInbox::add(const ClaimEnded& ended) {
  const Block* block = context_.queue.find(ended.claim);
  if (block == nullptr) return on_claim_ended(context_, ended);
  add(block->cluster->owner->uid, {ended, context_.now.boot});
}

void ClaimInbox::add(uint32_t owner, Pending pending) {
  if (context_.turns.is_over() || waiting_.contains(owner) || !is_ready(pending)) {
    waiting_[owner].push_back(std::move(pending));
  } else {
    context_.turns.run(owner, [&] { handle(pending); });
  }
}

bool ClaimInbox::is_late(const Pending& pending) const {
  return context_.now.boot - pending.came >= kLongestOfferWait;
}

bool ClaimInbox::is_ready(const Pending& pending) const {
  return pending.launch_bytes <= kSmallLaunchBytes || context_.link.has_room() || is_late(pending);
}

void ClaimInbox::handle(const Pending& pending) {
  const Offer* offer = std::get_if<Offer>(&pending.message);
  if (offer == nullptr) return on_claim_ended(context_, std::get<ClaimEnded>(pending.message));
  if (is_late(pending)) return decline(context_, *offer);
  context_.link.take(pending.launch_bytes);
  on_offer(context_, *offer);
}

void ClaimInbox::post_ready() {
  for (const auto& [owner, line] : waiting_) {
    if (!is_ready(line.front()) || !posted_.insert(owner).second) continue;
    context_.turns.post(owner, [this, uid = owner] { handle_some(uid); });
  }
}

void ClaimInbox::handle_some(uint32_t owner) {
  posted_.erase(owner);
  const auto found = waiting_.find(owner);
  if (found == waiting_.end()) return;
  std::deque<Pending>& line = found->second;
  while (!line.empty() && is_ready(line.front())) {
    handle(line.front());
    line.pop_front();
    Turns::spend(kReadWork);
    if (context_.turns.is_over()) break;
  }
  if (line.empty()) waiting_.erase(found);
}

std::optional<WallTime> ClaimInbox::next_deadline() const {
  std::optional<WallTime> first;
  for (const auto& [owner, line] : waiting_) {
    const Pending& pending = line.front();
    const Millis wait = is_ready(pending) ? Millis{} : pending.came + kLongestOfferWait - context_.now.boot;
    first = std::min(first.value_or(WallTime::max()), context_.now.wall + wait);
  }
  return first;
}

}  // namespace allot::submit
