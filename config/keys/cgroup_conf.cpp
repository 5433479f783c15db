#include <algorithm>

#include "config/keys/sections.h"
#include "config/language/source.h"
#include "schema/posix/files.h"

namespace allot::config {
namespace {

struct Constraints {
  bool memory = false;
  bool cpus = false;
  bool gpus = false;
};

Constraints read_constraints(Loading& loading, const Configuration& file) {
  Constraints constrained;
  const Keys keys = {{"ConstrainRAMSpace", into(constrained.memory, read_flag)},
                     {"ConstrainCores", into(constrained.cpus, read_flag)},
                     {"ConstrainDevices", into(constrained.gpus, read_flag)}};
  for (const auto& [name, macro] : file.macros.all()) {
    if (macro.origin == kBuiltInOrigin) continue;
    const std::string_view value = without_quotes(without_comment(macro.value));
    if (const Key* key = find_key(keys, name); key == nullptr) {
      loading.note_unused(macro.origin, fmt::format("{}={} (in cgroup.conf)", macro.name, printable(value)));
    } else if (const Status set = key->set(value); !set) {
      loading.fault(macro.origin, macro.name + ": " + set.error().message);
    }
  }
  return constrained;
}

}  // namespace

void read_cgroup_conf(Loading& loading) {
  const std::string path = loading.path_in_folder("cgroup.conf");
  if (path.empty() || !posix::exists(path)) return;
  const Result<std::string> text = read_source_file(path);
  const Result<Configuration> file = text ? parse_configuration(path, *text) : text.error();
  if (!file) return loading.fault(file.error());
  const Constraints constrained = read_constraints(loading, *file);
  if (!constrained.memory && !constrained.cpus && !constrained.gpus) return;
  if (const std::string origin = loading.origin_of("ENFORCE_REQUESTS"); !origin.empty())
    return loading.warn(path, fmt::format("it has no effect, as ENFORCE_REQUESTS at {} decides", origin));

  std::vector<std::string> plugins;
  loading.apply({{"TaskPlugin", into(plugins, read_list)}}, "STARTD");
  if (!contains(plugins, "task/cgroup") && !contains(plugins, "cgroup"))
    return loading.warn(path, "it confines no job without TaskPlugin=task/cgroup, or ENFORCE_REQUESTS = true");
  JobSettings& jobs = loading.settings().jobs;
  jobs.enforce_requests = true;
  jobs.unconfined = {!constrained.memory, !constrained.cpus, !constrained.gpus};
}

void report_small_default_memory(Loading& loading) {
  const Settings& settings = loading.settings();
  if (!settings.jobs.enforce_requests || settings.jobs.unconfined.memory ||
      !loading.origin_of("ENFORCE_REQUESTS").empty() || settings.jobs.default_mem_per_node ||
      settings.jobs.default_mem_per_cpu != default_settings().jobs.default_mem_per_cpu)
    return;
  const auto has_own = [&](const PartitionSpec& partition) {
    return partition.default_mem_per_node ||
           partition.default_mem_per_cpu.value_or(settings.jobs.default_mem_per_cpu) !=
               settings.jobs.default_mem_per_cpu;
  };
  if (!settings.partitions.empty() && std::ranges::all_of(settings.partitions, has_own)) return;
  loading.warn(
      loading.path_in_folder("cgroup.conf"),
      fmt::format("a job that asks for no memory is confined to {} MiB for each CPU, where Slurm gave it all of "
                  "a machine's; set DefMemPerCPU",
                  settings.jobs.default_mem_per_cpu));
}

}  // namespace allot::config
