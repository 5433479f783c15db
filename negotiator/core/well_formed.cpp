#include "negotiator/core/well_formed.h"

#include <algorithm>
#include <set>

#include "schema/jobs/job_id.h"
#include "schema/resources/amount.h"
#include "schema/resources/request_check.h"

namespace allot::negotiator {
namespace {

// Far above any real count, and low enough that a count times an amount of jobs cannot overflow.
constexpr int64_t kLargestCount = int64_t{1} << 40;

bool is_count(int64_t count) {
  return count >= 0 && count <= kLargestCount;
}

bool sound(const Tres& tres) {
  return std::all_of(tres.begin(), tres.end(), [](const auto& entry) { return is_countable(entry.second); });
}

bool sound(const Demand& demand) {
  return is_count(demand.count);
}

bool sound(const Claim& claim) {
  return !claim.parts.empty() && sound(claim.charged) &&
         std::all_of(claim.parts.begin(), claim.parts.end(),
                     [](const ClaimPart& part) { return sound(part.resources); });
}

bool sound(const HeldClaim& held) {
  return sound(held.claim);
}
bool sound(const AmendClaim& change) {
  return sound(change.charged);
}
bool sound(const WantTokens& want) {
  const auto are_tokens = [](const Tres& tres) {
    return sound(tres) &&
           std::ranges::all_of(tres, [](const auto& entry) { return entry.first.starts_with(kTokenPrefix); });
  };
  return are_tokens(want.tokens) && std::ranges::all_of(want.pinned, are_tokens, &TokenShare::tokens);
}
bool sound(const QueuedCount& queued) {
  return is_count(queued.count);
}
bool sound(const DemandCount& change) {
  return is_count(change.count);
}
bool sound(const UsageRecord& record) {
  return sound(record.charged) && record.joules >= 0;
}

template <class Item>
bool all_sound(const std::vector<Item>& items) {
  return std::all_of(items.begin(), items.end(), [](const Item& item) { return sound(item); });
}

bool sound(const SubmitterSnapshot& snapshot) {
  return all_sound(snapshot.demands) && all_sound(snapshot.claims) && all_sound(snapshot.queued);
}
bool sound(const Admit& request) {
  return all_sound(request.jobs) && all_sound(request.replaces);
}
bool sound(const WantJobIds& want) {
  const auto is_id = [](int64_t id) { return id >= 0 && id < kFirstTaskId; };
  return is_id(want.last_cluster) && is_id(want.highest_id) && is_id(want.own.own_ids) && want.own.task_lane >= 0 &&
         std::ranges::all_of(want.own.leased, [&](const IdRange& range) {
           return is_id(range.first) && is_id(range.last) && range.first <= range.last;
         });
}
bool sound(const AgentSnapshot& snapshot) {
  return all_sound(snapshot.claims);
}

bool sound(const Machine& machine) {
  std::set<int32_t> ids;
  return std::all_of(machine.slots.begin(), machine.slots.end(),
                     [&](const Slot& slot) { return ids.insert(slot.id).second && sound(slot.capacity); });
}

// The other messages hold no amounts.
template <class Message>
bool sound(const Message&) {
  return true;
}

}  // namespace

bool is_well_formed(const Demand& demand) {
  return sound(demand);
}

bool is_well_formed(const FromSubmitter& message) {
  return std::visit([](const auto& body) { return sound(body); }, message.body);
}

bool is_well_formed(const FromAgent& message) {
  return std::visit([](const auto& body) { return sound(body); }, message.body);
}

}  // namespace allot::negotiator
