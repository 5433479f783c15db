#include "negotiator/scheduler/running/machine_limits.h"

#include <algorithm>

namespace allot::negotiator::scheduling {
namespace {

// What the running and earmarked jobs of a partition will hold of the machine at a fence's start.
Total partition_cpus_at(const Fence& fence, const PartitionRequest& terms, const Host& host) {
  const MachineLimit limit{Cause::partition_cpus, &terms, &host};
  Total cpus = 0;
  for (const SlotState& slot : host.slots) {
    for (const Tenant& tenant : slot.tenants)
      cpus += outlasts(tenant.ends, fence.start) ? limit.part_of(*tenant.running) : 0;
    for (const Fence& other : slot.fences) {
      if (other.job != nullptr && other.job->partition == terms.facts.partition && other.start <= fence.start &&
          outlasts(other.end, fence.start))
        cpus += other.need[kCpuColumn];
    }
  }
  return cpus;
}

// Whether the job and the earmarked one cannot be on the machine together.
bool clashes_with(const Fence& fence, const PartitionRequest& terms, const Host& host, const Amounts& want) {
  if (fence.job == nullptr) return false;
  if (fence.job->user != terms.facts.user && (fence.job->wants_user_alone || terms.wants_user_alone)) return true;
  return terms.most_cpus && fence.job->partition == terms.facts.partition &&
         partition_cpus_at(fence, terms, host) + want[kCpuColumn] > *terms.most_cpus;
}

}  // namespace

int64_t MachineLimit::part_of(const RunningClaim& running) const {
  const JobFacts& facts = running.claim.facts;
  const bool counts = cause == Cause::partition_cpus
                          ? facts.partition == terms->facts.partition
                          : facts.user != terms->facts.user && (terms->wants_user_alone || running.wants_user_alone);
  int64_t part = 0;
  for (const Allocation& allocation : running.allocations) {
    if (counts && allocation.slot->host == host)
      part += cause == Cause::partition_cpus ? allocation.want[kCpuColumn] : 1;
  }
  return part;
}

boost::container::static_vector<MachineLimit, 2> broken_machine_limits(const PartitionRequest& terms, const Host& host,
                                                                       const Amounts& want) {
  boost::container::static_vector<MachineLimit, 2> broken;
  const auto test = [&](MachineLimit limit) {
    for (const SlotState& slot : host.slots) {
      for (const Tenant& tenant : slot.tenants) limit.excess += limit.part_of(*tenant.running);
    }
    if (limit.excess > 0) broken.push_back(limit);
  };
  if (terms.most_cpus) test({Cause::partition_cpus, &terms, &host, want[kCpuColumn] - *terms.most_cpus});
  if (terms.minds_users) test({Cause::other_users, &terms, &host});
  return broken;
}

std::vector<RunningClaim*> claims_on(const Host& host) {
  std::vector<RunningClaim*> claims;
  for (const SlotState& slot : host.slots) {
    for (const Tenant& tenant : slot.tenants) claims.push_back(tenant.running);
  }
  std::ranges::sort(claims, {},
                    [](const RunningClaim* running) { return std::pair(running->ends, running->claim.id); });
  return claims;
}

WallTime machine_limits_allow(const PartitionRequest& terms, const Host& host, const Amounts& want, WallTime from) {
  for (MachineLimit limit : broken_machine_limits(terms, host, want)) {
    for (const RunningClaim* running : claims_on(host)) {
      if (limit.excess <= 0) break;
      limit.excess -= limit.part_of(*running);
      from = std::max(from, running->ends);
    }
    if (limit.excess > 0) return kForever;
  }
  return from;
}

std::shared_ptr<const FencedJob> fenced_job(const PartitionRequest& terms) {
  if (!has_machine_limits(terms)) return nullptr;
  return std::make_shared<const FencedJob>(FencedJob{terms.facts.user, terms.facts.partition, terms.wants_user_alone});
}

bool shuts_out_an_earmark(const PartitionRequest& terms, const Host& host, const Amounts& want, WallTime end) {
  if (!has_machine_limits(terms)) return false;
  const auto is_shut_out = [&](const Fence& fence) {
    return outlasts(end, fence.start) && clashes_with(fence, terms, host, want);
  };
  return std::ranges::any_of(host.slots,
                             [&](const SlotState& slot) { return std::ranges::any_of(slot.fences, is_shut_out); });
}

WallTime past_clashing_earmarks(const PartitionRequest& terms, const Host& host, const Amounts& want, WallTime start) {
  if (!has_machine_limits(terms)) return start;
  const WallTime end = end_of(start, terms.span.length);
  for (const SlotState& slot : host.slots) {
    for (const Fence& fence : slot.fences) {
      if (outlasts(end, fence.start) && fence.end > start && clashes_with(fence, terms, host, want)) return fence.end;
    }
  }
  return start;
}

bool admits_machines(const Gate& gate, const Allocations& allocations) {
  const auto is_new = [&](const Allocation& allocation) {
    return !gate.counter->machines.contains(allocation.slot->host->machine.name);
  };
  return admits_more_machines(gate, std::ranges::count_if(allocations, is_new));
}

bool admits_more_machines(const Gate& gate, int64_t machines) {
  return Amount::whole(machines).ticks <= gate.counter->room(gate.maximum);
}

}  // namespace allot::negotiator::scheduling
