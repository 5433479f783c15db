#include "negotiator/forecast/job_changes.h"

#include <algorithm>

#include "config/accounts/tree.h"
#include "config/rules/terms.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/gres.h"
#include "schema/resources/limit_list.h"

namespace allot::negotiator::forecast {
namespace {

constexpr Seconds kLongestOffered = std::chrono::days{7};
constexpr int64_t kLeastMemoryMib = 64;

bool is_typed(const std::string& resource) {
  return resource.find(':') != std::string::npos;
}

std::vector<std::string> types_of(const Tres& resources, const std::string& resource) {
  std::vector<std::string> typed;
  for (const auto& entry : resources) {
    if (entry.first.starts_with(resource + ":")) typed.push_back(entry.first);
  }
  return typed;
}

std::string gres_edit(const Tres& resources) {
  std::vector<std::string> items;
  for (const auto& [resource, amount] : resources) {
    if (!resource.starts_with(kGresPrefix)) continue;
    Amount own = amount;
    for (const std::string& typed : types_of(resources, resource)) own -= resources.at(typed);
    if (own > Amount{}) items.push_back(fmt::format("{}:{}", resource.substr(kGresPrefix.size()), to_string(own)));
  }
  return fmt::format("'Gres=\"{}\"'", join(items));
}

JobChange asking_for(Request request, const std::string& resource, Amount amount, std::string edits) {
  return {std::move(request), "ask for " + describe_amount(resource, amount), std::move(edits)};
}

Scale time_scale(const Request& request) {
  const Seconds limit = request.facts.time_limit.value_or(kLongestOffered + Seconds{1});
  const Seconds step{limit > Seconds{600} ? 60 : 10};
  return {1, (limit - Seconds{1}) / step,
          [&request, step](int64_t steps) {
            JobChange change{request, "give it a time limit of " + format_duration(step * steps),
                             fmt::format("TimeLimit={}", (step * steps).count())};
            change.request.facts.time_limit = step * steps;
            change.request.default_time = false;
            return change;
          },
          true};
}

JobChange with_gres(const ExplainDemand& query, const std::string& resource, Amount count) {
  Request request = query.demand.request;
  const std::vector<std::string> typed = types_of(request.per_machine, resource);
  request.per_machine[resource] = count;
  for (const std::string& type : typed) request.per_machine[type] = count;
  const std::string name = resource.substr(kGresPrefix.size());
  const std::string edits = query.has_gres
                                ? gres_edit(request.per_machine)
                                : fmt::format("Request{}={}", name == "gpu" ? "Gpus" : name, to_string(count));
  return asking_for(std::move(request), typed.empty() ? resource : typed.front(), count, edits);
}

JobChange with_cpus(const ExplainDemand& query, int64_t cpus) {
  Request request = query.demand.request;
  request.per_machine["cpu"] = Amount::whole(cpus);
  request.least_cpus.reset();
  if (request.memory_per_cpu) request.per_machine["mem"] = Amount::whole((*request.memory_per_cpu * cpus).ceil());
  return asking_for(
      std::move(request), "cpu", Amount::whole(cpus),
      fmt::format("RequestCpus={}", cpus) + (query.tasks == 1 ? fmt::format(" CpusPerTask={}", cpus) : ""));
}

JobChange with_memory(Request request, int64_t mib) {
  request.per_machine["mem"] = Amount::whole(mib);
  request.default_memory = false;
  request.memory_per_cpu.reset();
  return asking_for(std::move(request), "mem", Amount::whole(mib), fmt::format("RequestMemory={}", mib));
}

JobChange with_disk(Request request, int64_t kib) {
  request.per_machine["disk"] = Amount::whole(kib);
  return asking_for(std::move(request), "disk", Amount::whole(kib), fmt::format("RequestDisk={}", kib));
}

JobChange with_machines(Request request, int64_t machines) {
  request.machines = static_cast<int32_t>(machines);
  return {std::move(request), fmt::format("ask for {} machine{}", machines, machines == 1 ? "" : "s"),
          fmt::format("NumNodes={}", machines)};
}

JobChange with_tasks(Request request, int64_t tasks) {
  if (request.spread) request.spread->units = tasks;
  return {std::move(request), fmt::format("ask for {} task{}", tasks, tasks == 1 ? "" : "s"),
          fmt::format("NumTasks={}", tasks)};
}

// As its submit daemon would work them out after the edit.
Request with_terms_renewed(const config::Rulebook& rules, const Request& request, WallTime now) {
  Request renewed = config::terms_in(rules, request, request.facts.partition, now);
  renewed.other_partitions = request.other_partitions;
  return renewed;
}

JobChange with_tokens(Request request, const std::string& token, int64_t count) {
  request.tokens[token] = Amount::whole(count);
  const std::string edits = fmt::format("'ConcurrencyLimits=\"{}\"'", format_limit_list(request.tokens));
  return asking_for(std::move(request), token, Amount::whole(count), edits);
}

// A name that needs quotes is left to the user.
bool is_plain_word(const std::string& name) {
  return is_token_name(name);
}

}  // namespace

std::vector<Scale> scales_of(const config::Rulebook& rules, const ExplainDemand& query, WallTime now) {
  const Request& request = query.demand.request;
  const auto below = [&](const char* resource) { return amount_of(request.per_machine, resource).ceil() - 1; };
  // What follows an uneven job's tasks is made less only by having fewer of those.
  const Tres for_each_task = request.spread ? request.spread->per_unit : Tres{};
  std::vector<Scale> scales{time_scale(request)};
  for (const auto& [resource, amount] : request.per_machine) {
    if (!resource.starts_with(kGresPrefix) || for_each_task.contains(resource) || is_typed(resource) ||
        types_of(request.per_machine, resource).size() > 1)
      continue;
    // Only a job that is content with a part of a GPU is offered a smaller one, in hundredths.
    const Amount step{amount < Amount::whole(1) ? Amount::kScale / 100 : Amount::kScale};
    scales.push_back({1, (amount.ticks - 1) / step.ticks,
                      [&query, name = resource, step](int64_t n) { return with_gres(query, name, step * n); }});
  }
  if (query.tasks <= 1 && for_each_task.empty())
    scales.push_back({1, below("cpu"), [&](int64_t n) { return with_cpus(query, n); }});
  if (query.tasks <= 1 && !request.spread)
    scales.push_back({1, request.machines - 1, [&](int64_t n) { return with_machines(request, n); }});
  if (request.spread && !for_each_task.contains("gres/gpu")) {
    scales.push_back({std::max(request.spread->min_machines, 1), request.spread->units - 1,
                      [&](int64_t n) { return with_tasks(request, n); }});
  }
  if (!for_each_task.contains("mem"))
    scales.push_back({kLeastMemoryMib, below("mem"), [&](int64_t n) { return with_memory(request, n); }});
  scales.push_back({1, below("disk"), [&](int64_t n) { return with_disk(request, n); }});
  for (const auto& [token, amount] : request.other_tokens.empty() ? request.tokens : Tres{})
    scales.push_back({1, amount.ceil() - 1, [&, name = token](int64_t n) { return with_tokens(request, name, n); }});
  std::erase_if(scales, [](const Scale& scale) { return scale.most < scale.least; });
  for (Scale& scale : scales) {
    scale.at = [&rules, now, plain = std::move(scale.at)](int64_t n) {
      JobChange change = plain(n);
      change.request = with_terms_renewed(rules, change.request, now);
      return change;
    };
  }
  return scales;
}

std::vector<JobChange> alternatives_of(const config::Rulebook& rules, const ExplainDemand& query, WallTime now) {
  const Request& request = query.demand.request;
  std::vector<JobChange> changes;
  if (const auto typed = types_of(request.per_machine, "gres/gpu"); !typed.empty()) {
    JobChange& change = changes.emplace_back(JobChange{request, "take any type of GPU"});
    for (const std::string& type : typed) {
      change.request.per_machine.erase(type);
      if (change.request.spread) change.request.spread->per_unit.erase(type);
    }
    change.edits = gres_edit(change.request.per_machine);
  }
  for (const PartitionSpec& partition : rules.policy().settings.partitions) {
    const std::string& name = partition.name;
    if (partition.hidden || !is_plain_word(name) || name == request.facts.partition ||
        contains(request.other_partitions, name))
      continue;
    changes.push_back(
        {config::terms_in(rules, request, name, now), "move it to partition " + name, "Partition=" + name});
  }
  for (const std::string& name : config::allowed_qos(rules.lineage(request.facts))) {
    if (name == request.facts.qos || !is_plain_word(name)) continue;
    Request moved = request;
    moved.facts.qos = name;
    if (moved.default_time) moved.facts.time_limit.reset();
    changes.push_back({with_terms_renewed(rules, moved, now), "move it to QoS " + name, "QOS=" + name});
  }
  return changes;
}

}  // namespace allot::negotiator::forecast
