#include "config/rules/terms.h"

#include <algorithm>

#include "config/rules/limit_fields.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "schema/resources/spread.h"

namespace allot::config {
namespace {

// In MiB. A partition that sets either figure replaces both of the pool's.
struct MemoryFigures {
  std::optional<int64_t> per_cpu;
  std::optional<int64_t> per_node;
};

MemoryFigures memory_defaults(const Rulebook& rules, const std::string& partition) {
  const JobSettings& pool = rules.policy().settings.jobs;
  const PartitionSpec* own = rules.partition(partition);
  if (own != nullptr && (own->default_mem_per_cpu || own->default_mem_per_node))
    return {own->default_mem_per_cpu, own->default_mem_per_node};
  return {pool.default_mem_per_cpu, pool.default_mem_per_node};
}

MemoryFigures memory_caps(const Rulebook& rules, const std::string& partition) {
  const JobSettings& pool = rules.policy().settings.jobs;
  const PartitionSpec* own = rules.partition(partition);
  MemoryFigures caps{pool.max_mem_per_cpu, pool.max_mem_per_node};
  if (own != nullptr && (own->max_mem_per_cpu || own->max_mem_per_node))
    caps = {own->max_mem_per_cpu, own->max_mem_per_node};
  if (caps.per_cpu <= 0) caps.per_cpu.reset();
  if (caps.per_node <= 0) caps.per_node.reset();
  return caps;
}

Amount rounded_up(double amount) {
  return Amount::whole(amount_from(amount).value_or(kLargestAmount).ceil());
}

Amount times_count(double each, Amount count) {
  return rounded_up(each * count.real());
}

// A partition has the pool's figures unless it sets its own.
template <class Value>
Value figure_in(const Rulebook& rules, const std::string& partition, Value PartitionSpec::*own, const Value& pool) {
  const PartitionSpec* spec = rules.partition(partition);
  return spec != nullptr ? spec->*own : pool;
}

// Whatever else it needs, a job has the CPUs for its tasks.
void choose_cpus(const Rulebook& rules, Request& request, Amount least) {
  const auto each = figure_in(rules, request.facts.partition, &PartitionSpec::default_cpus_per_gpu,
                              rules.policy().settings.jobs.default_cpus_per_gpu);
  const Amount gpus = amount_of(request.per_machine, "gres/gpu");
  const Amount cpus = std::max(least, times_count(static_cast<double>(each.value_or(0)), gpus));
  request.per_machine["cpu"] = cpus;
  if (request.memory_per_cpu && !request.default_memory && !request.all_memory)
    request.per_machine["mem"] = times_count(request.memory_per_cpu->real(), cpus);
}

// A default for each GPU comes before the others. Defaults are cut to the caps: a job is not refused for what it never
// asked.
void choose_memory(const Rulebook& rules, Request& request) {
  const std::string& partition = request.facts.partition;
  const Amount cpus = amount_of(request.per_machine, "cpu");
  const Amount gpus = amount_of(request.per_machine, "gres/gpu");
  const MemoryFigures given = memory_defaults(rules, partition);
  const auto per_gpu = figure_in(rules, partition, &PartitionSpec::default_mem_per_gpu,
                                 rules.policy().settings.jobs.default_mem_per_gpu);
  request.memory_per_cpu.reset();
  Amount memory;
  if (per_gpu && gpus > Amount{}) {
    memory = times_count(static_cast<double>(*per_gpu), gpus);
  } else if (given.per_node) {
    memory = Amount::whole(*given.per_node);
  } else if (given.per_cpu) {
    memory = times_count(static_cast<double>(*given.per_cpu), cpus);
    request.memory_per_cpu = Amount::whole(*given.per_cpu);
  }
  if (const auto most = most_memory(rules, partition, cpus); most && *most < memory) {
    memory = *most;
    request.memory_per_cpu.reset();
  }
  if (memory > Amount{}) request.per_machine["mem"] = memory;
}

// What the policy chose for a machine with one unit grows as it would for a job of that size.
void choose_unit_sizes(const Rulebook& rules, const Request& request, Spread& spread) {
  const std::string& partition = request.facts.partition;
  const JobSettings& pool = rules.policy().settings.jobs;
  const Amount gpus = amount_of(spread.per_unit, "gres/gpu");
  if (request.least_cpus) {
    const auto each = figure_in(rules, partition, &PartitionSpec::default_cpus_per_gpu, pool.default_cpus_per_gpu);
    spread.per_unit["cpu"] =
        std::max(Amount::whole(spread.tasks_in_unit), times_count(static_cast<double>(each.value_or(0)), gpus));
  }
  const Amount cpus = amount_of(spread.per_unit, "cpu");
  Amount memory = request.default_memory ? Amount{} : amount_of(spread.per_unit, "mem");
  if (request.memory_per_cpu) memory = times_count(request.memory_per_cpu->real(), cpus);
  if (request.default_memory && !request.memory_per_cpu) {
    Request unit{.facts = {.partition = partition}, .per_machine = {{"cpu", cpus}, {"gres/gpu", gpus}}};
    const bool per_gpu = request.per_machine.contains("gres/gpu") &&
                         figure_in(rules, partition, &PartitionSpec::default_mem_per_gpu, pool.default_mem_per_gpu);
    if (per_gpu ? gpus > Amount{} : !memory_defaults(rules, partition).per_node) choose_memory(rules, unit);
    memory = amount_of(unit.per_machine, "mem");
  }
  spread.per_unit.erase("mem");
  if (memory > Amount{} && request.per_machine.contains("mem")) spread.per_unit["mem"] = memory;
}

// The job is narrowed to what its partition and its caps allow, as far as its own range goes. Beyond that it breaks
// them as any job would.
void narrow_spread(const Rulebook& rules, Request& request, Spread& spread, WallTime now) {
  const PartitionSpec* partition = rules.partition(request.facts.partition);
  request.machines = spread.min_machines;
  spread.most_machines = 0;
  spread.most_units = 0;
  int64_t machines = most_machines_of(request);
  const int64_t widest = machines;
  int64_t units = most_units_on_each(spread);
  const auto cap_each = [&](std::string_view resource, Amount most) {
    if (const Amount each = amount_of(spread.per_unit, resource); each > Amount{})
      units = std::clamp<int64_t>(most.ticks / each.ticks, 1, units);
  };
  if (partition != nullptr && partition->max_cpus_per_node)
    cap_each("cpu", Amount::whole(*partition->max_cpus_per_node));
  if (const auto most = memory_caps(rules, request.facts.partition).per_node) cap_each("mem", Amount::whole(*most));
  if (partition != nullptr) machines = std::min<int64_t>(machines, partition->max_nodes.value_or(machines));
  for (const Rule& rule : rules.rules_for(request.facts, rules.least_charge(request, request.facts.partition), now)) {
    if (rule.field != nullptr && rule.field->per == Per::node && rule.maximum) cap_each(rule.resource, *rule.maximum);
  }
  const int64_t needed = std::max<int64_t>((spread.units + units - 1) / units, partition ? partition->min_nodes : 1);
  request.machines = static_cast<int32_t>(std::clamp<int64_t>(needed, spread.min_machines, widest));
  spread.most_machines = static_cast<int32_t>(std::max<int64_t>(machines, request.machines));
  spread.most_units = std::max(units, (spread.units + widest - 1) / widest);
}

std::optional<Seconds> partition_max_time(const Rulebook& rules, const JobFacts& facts) {
  const PartitionSpec* partition = rules.partition(facts.partition);
  const Qos* qos = rules.qos(facts.qos);
  if (partition == nullptr || (qos != nullptr && qos->partition_time_limit)) return std::nullopt;
  return partition->max_time;
}

// The partition's default, cut to the tightest cap on one job's time.
std::optional<Seconds> default_time_limit(const Rulebook& rules, const Request& request, WallTime now) {
  const JobFacts& facts = request.facts;
  const PartitionSpec* partition = rules.partition(facts.partition);
  std::optional<Seconds> limit = partition == nullptr ? std::nullopt : partition->default_time;
  const auto tighten = [&](Seconds cap) {
    if (cap > Seconds{0}) limit = std::min(limit.value_or(cap), cap);
  };
  tighten(partition_max_time(rules, facts).value_or(Seconds{0}));
  const Tres charge = rules.least_charge(request, facts.partition);
  for (const Rule& rule : rules.rules_for(facts, charge, now)) {
    if (rule.kind != RuleKind::bound || rule.wanted || !rule.maximum) continue;
    const double per_second = rule.resource == "seconds" ? 1 : amount_of(charge, rule.resource).real() / 60;
    tighten(Seconds{static_cast<int64_t>(std::min(rule.maximum->real() / per_second + 1e-6, kLargestAmount.real()))});
  }
  return limit;
}

struct BrokenBound {
  std::string reason;
  std::string field;
  std::string resource;
  int64_t wanted = 0;
  int64_t maximum = 0;
};

Blocker bound_blocker(const Rulebook& rules, const JobFacts& facts, const BrokenBound& bound, std::string sentence) {
  Blocker blocker{.kind = BlockKind::partition,
                  .never = true,
                  .reason = bound.reason,
                  .slurm_reason = bound.reason,
                  .detail = std::move(sentence)};
  blocker.limit = bound.field;
  if (!bound.resource.empty()) {
    blocker.resource = bound.resource;
    blocker.wanted = Amount::whole(bound.wanted);
    blocker.maximum = Amount::whole(bound.maximum);
  }
  if (const PartitionSpec* partition = rules.partition(facts.partition)) {
    blocker.key = "partition " + partition->name;
    blocker.origin = partition->origin;
  }
  return blocker;
}

}  // namespace

void forget_default_sizes(Request& request) {
  if (request.least_cpus) request.per_machine.erase("cpu");
  if (request.default_memory) request.per_machine.erase("mem");
}

void choose_default_sizes(const Rulebook& rules, Request& request) {
  if (request.least_cpus && !request.per_machine.contains("cpu")) choose_cpus(rules, request, *request.least_cpus);
  if (request.default_memory && !request.per_machine.contains("mem")) choose_memory(rules, request);
}

Request terms_in(const Rulebook& rules, Request request, const std::string& partition, WallTime now) {
  request.other_partitions.clear();
  if (std::exchange(request.facts.partition, partition) != partition) {
    if (request.default_time) request.facts.time_limit.reset();
    forget_default_sizes(request);
    if (std::exchange(request.default_exclusive, false)) request.exclusive = false;
  }
  if (const PartitionSpec* spec = rules.partition(partition); spec != nullptr && spec->exclusive && !request.exclusive)
    request.exclusive = request.default_exclusive = true;
  choose_default_sizes(rules, request);
  if (request.spread) {
    if (request.spread->units > 0) choose_unit_sizes(rules, request, *request.spread);
    narrow_spread(rules, request, *request.spread, now);
  }
  if (!request.facts.time_limit) {
    request.facts.time_limit = default_time_limit(rules, request, now);
    request.default_time = request.facts.time_limit.has_value();
  }
  return request;
}

std::optional<Amount> most_memory(const Rulebook& rules, const std::string& partition, Amount cpus) {
  const MemoryFigures caps = memory_caps(rules, partition);
  if (!caps.per_cpu && !caps.per_node) return std::nullopt;
  double most = static_cast<double>(caps.per_node.value_or(kLargestAmount.floor()));
  if (caps.per_cpu) most = std::min(most, static_cast<double>(*caps.per_cpu) * cpus.real());
  return rounded_up(most);
}

JobSize size_of(const Request& request) {
  return {std::max(request.machines, 1), amount_of(request.per_machine, "cpu"), amount_of(request.per_machine, "mem"),
          request.exclusive};
}

JobSize bounded_size_of(const Request& request) {
  JobSize size = size_of(request);
  if (!request.spread) return size;
  const Tres share = share_with(request, (request.spread->units + size.machines - 1) / size.machines);
  size.cpus = amount_of(share, "cpu");
  size.memory = amount_of(share, "mem");
  return size;
}

bool gives_whole_cores(const Rulebook& rules, const std::string& partition) {
  return figure_in(rules, partition, &PartitionSpec::whole_cores, rules.policy().settings.whole_cores);
}

JobSize in_whole_cores(const Rulebook& rules, const std::string& partition, JobSize size,
                       std::optional<Amount> memory_per_cpu, int64_t cpus_in_a_core) {
  size.cpus = Amount::whole((size.cpus.ceil() + cpus_in_a_core - 1) / cpus_in_a_core * cpus_in_a_core);
  if (!memory_per_cpu) return size;
  const Amount scaled = times_count(memory_per_cpu->real(), size.cpus);
  size.memory = std::max(size.memory, std::min(scaled, most_memory(rules, partition, size.cpus).value_or(scaled)));
  return size;
}

std::vector<Blocker> broken_memory_caps(const Rulebook& rules, const JobFacts& facts, const JobSize& size) {
  const MemoryFigures caps = memory_caps(rules, facts.partition);
  const int64_t memory = size.memory.ceil();
  const auto in_words = [](int64_t mib) { return format_size(mib, SizeUnit::mib); };
  std::vector<Blocker> broken;
  if (caps.per_node && memory > *caps.per_node) {
    broken.push_back(bound_blocker(rules, facts, {"MaxMemPerLimit", "MaxMemPerNode", "mem", memory, *caps.per_node},
                                   fmt::format("the job needs {} of memory, and MaxMemPerNode is {}", in_words(memory),
                                               in_words(*caps.per_node))));
  }
  // A job that takes whole machines has every CPU, so it leaves none without memory.
  if (!caps.per_cpu || size.exclusive) return broken;
  if (const int64_t most = times_count(static_cast<double>(*caps.per_cpu), size.cpus).ceil(); memory > most) {
    const int64_t cpus = (memory + *caps.per_cpu - 1) / *caps.per_cpu;
    broken.push_back(bound_blocker(rules, facts, {"MaxMemPerLimit", "MaxMemPerCPU", "mem", memory, most},
                                   fmt::format("MaxMemPerCPU is {}, so {} of memory needs {} CPU{}",
                                               in_words(*caps.per_cpu), in_words(memory), cpus, cpus == 1 ? "" : "s")));
  }
  return broken;
}

std::vector<Blocker> broken_partition_bounds(const Rulebook& rules, const JobFacts& facts, const JobSize& size) {
  const PartitionSpec* partition = rules.partition(facts.partition);
  if (partition == nullptr) return {};
  std::vector<Blocker> broken;
  if (const auto most = partition_max_time(rules, facts); most && facts.time_limit && *facts.time_limit > *most) {
    broken.push_back(bound_blocker(
        rules, facts, {"PartitionTimeLimit", "MaxTime", "seconds", facts.time_limit->count(), most->count()},
        fmt::format("the time limit {} is above the MaxTime of partition {}, {}", format_duration(*facts.time_limit),
                    partition->name, format_duration(*most))));
  }
  const Qos* qos = rules.qos(facts.qos);
  if (partition->max_nodes && size.machines > *partition->max_nodes && (qos == nullptr || !qos->partition_max_nodes)) {
    broken.push_back(bound_blocker(rules, facts,
                                   {"PartitionNodeLimit", "MaxNodes", "node", size.machines, *partition->max_nodes},
                                   fmt::format("the job needs {} machines, and partition {} has MaxNodes={}",
                                               size.machines, partition->name, *partition->max_nodes)));
  }
  if (const auto most = partition->max_cpus_per_node; most && size.cpus > Amount::whole(*most)) {
    broken.push_back(
        bound_blocker(rules, facts, {"PartitionConfig", "MaxCPUsPerNode", "cpu", size.cpus.ceil(), *most},
                      fmt::format("the job needs {} CPUs on a machine, and partition {} has MaxCPUsPerNode={}",
                                  to_string(size.cpus), partition->name, *most)));
  }
  if (size.machines < partition->min_nodes && (qos == nullptr || !qos->partition_min_nodes)) {
    broken.push_back(bound_blocker(
        rules, facts, {"PartitionNodeLimit", "MinNodes"},
        fmt::format("partition {} is for jobs on {} machines or more", partition->name, partition->min_nodes)));
  }
  return broken;
}

}  // namespace allot::config
