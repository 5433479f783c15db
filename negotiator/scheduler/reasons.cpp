#include "negotiator/scheduler/reasons.h"

#include "negotiator/scheduler/obstacles.h"
#include "schema/resources/blocker_text.h"

namespace allot::negotiator::scheduling {
namespace {

// All of a blocker but the figures that change while a job waits.
size_t digest_of(const Blocker& blocker) {
  size_t digest = static_cast<size_t>(blocker.kind) * 2 + (blocker.never ? 1 : 0);
  const bool is_limit = blocker.kind == BlockKind::rule || blocker.kind == BlockKind::token;
  const auto mix = [&](size_t part) { digest = (digest ^ part) * 0x9E3779B97F4A7C15ULL + (digest >> 29); };
  for (const std::string* text : {&blocker.limit, &blocker.key, &blocker.resource, &blocker.reason})
    mix(std::hash<std::string>{}(*text));
  mix(is_limit ? static_cast<size_t>(blocker.maximum.value_or(Amount{}).ticks) + (blocker.detail.empty() ? 0 : 1)
               : std::hash<std::string>{}(blocker.detail));
  mix(static_cast<size_t>(blocker.wanted.ticks));
  return digest | 1;
}

Blocker earmarked_token(const Gate& gate) {
  Blocker blocker = gate.blocker();
  blocker.kind = BlockKind::priority;
  blocker.detail = fmt::format("what is free of limit {} is kept for a job ahead of it", blocker.limit);
  return blocker;
}

Blocker standing_reason(const Pool& pool, const Group& group) {
  if (group.promised > 0) {
    return plain_blocker(BlockKind::resources, "Resources",
                         "it starts when the jobs that are being stopped for it have gone");
  }
  // A partition that it can never run in is the reason only if there is no other.
  const auto remoteness = [](const Bid& bid) {
    return bid.cause != Cause::obstacle ? 0 : bid.obstacle()->never ? 2 : 1;
  };
  const Bid& bid = *std::min_element(group.bids.begin(), group.bids.end(),
                                     [&](const Bid& a, const Bid& b) { return remoteness(a) < remoteness(b); });
  if (bid.cause == Cause::machines && bid.home->head != nullptr && bid.home->head->group != &group) {
    return plain_blocker(BlockKind::priority, "Priority", "jobs ahead of it are waiting for the same machines");
  }
  return blocker_for(pool, bid, bid.block());
}

}  // namespace

std::string size_in_words(const Pool& pool, const Bid& bid) {
  std::vector<std::string> parts;
  for (const bool basic : {true, false}) {
    for (const Want& want : bid.wants()) {
      const std::string& resource = pool.hosts.resource_name(want.id);
      const auto is_its_type = [&](const Want& other) {
        return other.amount == want.amount && pool.hosts.resource_name(other.id).starts_with(resource + ":");
      };
      if ((want.id <= ResourceId::memory) != basic || std::any_of(bid.wants().begin(), bid.wants().end(), is_its_type))
        continue;
      const bool every_cpu = want.id == ResourceId::cpu && bid.lane->exclusive;
      parts.push_back(every_cpu ? "every CPU" : describe_amount(resource, Amount{want.amount}));
    }
  }
  if (parts.size() < 2) return parts.empty() ? "room" : parts.front();
  const std::string last = std::move(parts.back());
  parts.pop_back();
  return join(parts, ", ") + " and " + last;
}

Blocker blocker_for(const Pool& pool, const Bid& bid, const Block& block) {
  const int64_t machines = bid.group->shape->machines();
  switch (block.cause) {
    case Cause::obstacle:
      return *bid.obstacle();
    case Cause::gate:
      return block.gate.blocker();
    case Cause::way_gate:
      if (block.barrier.keep != nullptr) return barrier_blocker(block.barrier, bid.lane->stay, pool.now);
      return block.gate.is_shut() ? block.gate.blocker() : earmarked_token(block.gate);
    case Cause::way_rule: {
      Blocker blocker = block.refused->impossible.front();
      blocker.never = false;
      return blocker;
    }
    case Cause::token_kept:
    case Cause::barrier:
      return barrier_blocker(block.barrier, bid.lane->stay, pool.now);
    case Cause::token_fenced:
      return earmarked_token(block.gate);
    case Cause::fenced:
      return plain_blocker(BlockKind::priority, "Priority",
                           "the room that it would fit in is kept for a job ahead of it");
    default:
      return plain_blocker(
          BlockKind::resources, "Resources",
          machines == 1
              ? fmt::format("no suitable machine has {} free for it", size_in_words(pool, bid))
              : fmt::format("fewer than {} suitable machines have {} free for it", machines, size_in_words(pool, bid)));
  }
}

void report_reasons(Pool& pool, std::vector<Group*>& groups, std::vector<ChangedReason>& changed) {
  for (WaitList* list : pool.moved) {
    auto& waits = static_cast<MachineWaits&>(*list);
    waits.has_moved = false;
    Bid* const first = static_cast<Bid*>(waits.first());
    if (first == waits.head) continue;
    for (const Bid* bid : {waits.head, first}) {
      if (bid != nullptr) groups.push_back(bid->group);
    }
    waits.head = first;
  }
  pool.moved.clear();
  for (Group* group : groups) {
    const auto is_unsettled = [&](const Bid& bid) {
      return bid.parked.list() == &pool.ready || bid.cause == Cause::untried;
    };
    group->reason_due = std::any_of(group->bids.begin(), group->bids.end(), is_unsettled);
    if (group->count == 0 || group->reason_due) continue;
    Blocker blocker = standing_reason(pool, *group);
    const size_t digest = digest_of(blocker);
    if (std::exchange(group->reported, digest) != digest) changed.push_back({group->key(), std::move(blocker)});
  }
}

}  // namespace allot::negotiator::scheduling
