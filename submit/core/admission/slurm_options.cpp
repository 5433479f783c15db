#include "submit/core/admission/slurm_options.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "config/rules/terms.h"
#include "config/settings.h"
#include "schema/resources/amount.h"

namespace allot::submit {
namespace {

constexpr Seconds kYear{365 * 86400};

std::vector<const PartitionSpec*> partitions_asked(const Ad& job, const std::vector<PartitionSpec>& all) {
  const std::vector<std::string> names = split_list(text_of(job, attr::kPartition));
  std::vector<const PartitionSpec*> asked;
  for (const PartitionSpec& partition : all) {
    if (names.empty() ? partition.is_default || all.size() == 1 : contains(names, partition.name))
      asked.push_back(&partition);
  }
  return asked;
}

// What each machine has in all its slots, or what its NodeName= line says if it has never reported.
class MachineSizes {
 public:
  using Counts = std::map<const Tres*, int64_t>;  // how many machines have each capacity

  explicit MachineSizes(const PoolView& pool) {
    const MachineKinds& kinds = pool.machines();
    std::vector<const Tres*> by_kind;
    for (const Machine& kind : kinds.machines) {
      Tres capacity;
      for (const Slot& slot : kind.slots) add_to(capacity, slot.capacity);
      by_kind.push_back(&*distinct_.insert(std::move(capacity)).first);
    }
    for (size_t i = 0; i < std::min(kinds.names.size(), kinds.kind_of.size()); ++i) {
      if (const auto kind = static_cast<size_t>(kinds.kind_of[i]); kind < by_kind.size())
        by_name_.emplace(kinds.names[i], by_kind[kind]);
    }
    for (const NodeSpec& node : pool.settings().nodes) {
      if (!by_name_.contains(node.name))
        by_name_.emplace(node.name, &*distinct_.insert(config::capacity_of(node)).first);
    }
  }

  Counts in(const PartitionSpec& partition) const {
    Counts counts;
    if (partition.all_nodes) {
      for (const auto& entry : by_name_) ++counts[entry.second];
      return counts;
    }
    for (const std::string& name : partition.nodes) {
      if (const auto found = by_name_.find(name); found != by_name_.end()) ++counts[found->second];
    }
    return counts;
  }

 private:
  std::set<Tres> distinct_;
  std::unordered_map<std::string_view, const Tres*> by_name_;
};

// With the CPUs and memory that the partition adds for its GPUs.
MachineShare with_gpu_defaults(const PoolView& pool, const std::string& partition, const JobShape& shape,
                               MachineShare share) {
  const Amount gpus = Amount::whole(std::min(count_gpus(share.gres), kLargestAmount.floor()));
  if (gpus == Amount{}) return share;
  Request request{.facts = {.partition = partition},
                  .per_machine = {{"cpu", Amount::whole(share.cpus)}, {"gres/gpu", gpus}},
                  .default_memory = !share.memory && !shape.memory_per_cpu};
  if (!shape.cpus_per_task && !shape.cpus_per_gpu) request.least_cpus = Amount::whole(share.cpus);
  config::forget_default_sizes(request);
  config::choose_default_sizes(*pool.rules(), request);
  share.cpus = config::size_of(request).cpus.ceil();
  if (request.default_memory) share.memory = config::size_of(request).memory.ceil();
  return share;
}

bool holds_share(const Tres& capacity, const JobShape& shape, const MachineShare& share) {
  const auto total = [&](std::string_view resource) { return amount_of(capacity, resource).floor(); };
  const auto has = [&](const GresCount& gres) { return total(std::string(kGresPrefix) + gres.name) >= gres.count; };
  const int64_t memory = total("mem");
  return total("cpu") >= share.cpus && memory >= share.memory.value_or(0) &&
         memory / share.cpus >= shape.memory_per_cpu.value_or(0) && std::ranges::all_of(share.gres, has);
}

}  // namespace

Ad slurm_adjustments(const PoolView& pool, const Ad& job) {
  const Settings& settings = pool.settings();
  Ad changes;
  if (job.get_string(attr::kTimeLimit) == kUnlimitedTime) {
    changes.set(attr::kTimeLimit, classad::Value());
    for (const PartitionSpec* partition : partitions_asked(job, settings.partitions)) {
      if (partition->default_time) changes.set(attr::kTimeLimit, partition->max_time.value_or(kYear).count());
    }
  }
  if (settings.partitions.empty() && job.get_string(attr::kPartition) == kImplicitPartition)
    changes.set(attr::kPartition, classad::Value());
  if (settings.accounting.burst_buffer.empty() && given(job, attr::kBurstBufferSize) != nullptr)
    changes.set(attr::kBurstBufferSize, classad::Value());
  const auto& known = pool.rules()->policy().accounts.qos;
  const std::optional<std::string> qos = job.get_string(attr::kQos);
  if (qos && !qos->empty() && known.size() == 1 && !known.contains(to_lower(*qos)) &&
      !settings.accounting.enforce_associations)
    changes.set(attr::kQos, classad::Value());
  return changes;
}

std::optional<MachineShare> spread_that_fits(const PoolView& pool, const Ad& job, const JobShape& shape) {
  if (!is_sound(shape)) return std::nullopt;
  const int64_t fewest = fewest_machines(shape);
  int64_t most = most_machines(shape);
  if (most == fewest) return std::nullopt;
  const MachineSizes sizes(pool);
  const std::vector<PartitionSpec> implicit{{.all_nodes = true, .is_default = true}};
  const std::vector<PartitionSpec>& configured = pool.settings().partitions;
  std::optional<MachineShare> best;
  for (const PartitionSpec* partition : partitions_asked(job, configured.empty() ? implicit : configured)) {
    const MachineSizes::Counts counts = sizes.in(*partition);
    int64_t members = 0;
    for (const auto& entry : counts) members += entry.second;
    for (int64_t machines = fewest; machines <= std::min(most, members); ++machines) {
      const Result<MachineShare> share = share_among(shape, machines);
      if (!share) continue;
      const MachineShare needed = with_gpu_defaults(pool, partition->name, shape, *share);
      if (needed.cpus > partition->max_cpus_per_node.value_or(needed.cpus)) continue;
      int64_t fitting = 0;
      for (const auto& [capacity, count] : counts) fitting += holds_share(*capacity, shape, needed) ? count : 0;
      if (fitting < machines) continue;
      best = *share;
      most = machines - 1;
    }
  }
  return best && best->machines > fewest ? best : std::nullopt;
}

}  // namespace allot::submit
