#include "startd_agent/service/agent_options.h"

#include <cstdlib>

#include <unistd.h>

#include "config/settings.h"
#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/daemon/log.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "schema/posix/users.h"
#include "schema/resources/amount.h"
#include "startd_agent/containment/cgroup_place.h"
#include "startd_agent/core/gpu_reports.h"
#include "startd_agent/service/discovery.h"
#include "startd_agent/spool/lease_file.h"

namespace allot::agent {
namespace {

Result<std::optional<int64_t>> positive_option(const Daemon& daemon, std::string_view name) {
  const std::optional<std::string> text = daemon.option(name);
  if (!text) return std::optional<int64_t>{};
  const std::optional<int64_t> number = parse_integer(*text);
  if (!number || *number <= 0 || *number > kLargestAmount.floor()) {
    return fail("--{} {}: give a whole number above 0", name, printable(*text));
  }
  return number;
}

// Tells apart the agents of several pools on one machine, and stays the same from run to run.
std::string unique_prefix(const Daemon& daemon) {
  uint32_t hash = 2166136261U;
  for (const unsigned char c : daemon.folder().path) hash = (hash ^ c) * 16777619U;
  return fmt::format("allot-{}-{:08x}-", daemon.name(), hash);
}

// The installed unit names a delegated cgroup whichever version the machine has.
CgroupPlace choose_cgroups(const Daemon& daemon) {
  if (const std::optional<std::string> folder = daemon.option("cgroup")) {
    Result<CgroupPlace> delegated = take_delegated_cgroup(*folder);
    if (delegated) return *std::move(delegated);
    log::warning("--cgroup: {}; using the agent's own cgroups instead", delegated.error().message);
  }
  return find_cgroup_place();
}

}  // namespace

// A pilot that was started by hand, outside any cluster, has them all.
std::vector<Gpu> gpus_of_pilot(const std::vector<Gpu>& found) {
  const bool amd = !found.empty() && found[0].vendor == GpuVendor::amd;
  const char* visible = amd ? std::getenv("ROCR_VISIBLE_DEVICES") : nullptr;
  if (visible == nullptr) visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::optional<int64_t> asked = parse_integer(posix::environment_value("ALLOT_PILOT_GPUS").value_or(""));
  if (visible == nullptr && !asked) return found;
  std::vector<Gpu> given = gpus_given(found, visible != nullptr ? visible : "", asked.value_or(0));
  if (std::ssize(given) < asked.value_or(0)) {
    log::warning("of the GPUs found, the cluster names {} as this pilot's, which asked for {}", given.size(),
                 asked.value_or(0));
  }
  return given;
}

std::vector<DaemonOption> agent_option_table() {
  return {
      {"cpus", "N", "offer this many CPUs, whatever the machine has"},
      {"memory", "MIB", "offer this much memory"},
      {"retires-at", "UNIX_TIME", "be a pilot that takes only jobs that end by then, and then leaves the pool"},
      {"idle-exit", "SECONDS", "be a pilot that leaves the pool after so long with no job"},
      {"cgroup", "FOLDER", "make jobs' cgroups in this version 2 cgroup, which is delegated for them"},
  };
}

Result<Site> read_site(const Daemon& daemon) {
  Site site{.name = daemon.name(),
            .scratch_folder = daemon.folder().scratch(daemon.label()),
            .socket = daemon.folder().socket(daemon.label()),
            .log_file = daemon.folder().log_file(daemon.label()),
            .boot_id = read_boot_id(),
            .spans_machines = daemon.spans_machines()};
  ALLOT_TRY(posix::make_folders(site.scratch_folder));
  site.hardware = discover_hardware(site.scratch_folder);
  // Nothing says which of the machine's CPUs are this pilot's, so its jobs are pinned to none.
  ALLOT_ASSIGN(const std::optional<int64_t> cpus, positive_option(daemon, "cpus"));
  if (posix::environment_value("ALLOT_PILOT_GPUS") && cpus.value_or(site.hardware.cpus) < site.hardware.cpus)
    site.hardware.cpus_by_numa_node.clear();
  site.cgroups = choose_cgroups(daemon);
  site.cgroups.prefix = unique_prefix(daemon);
  return site;
}

Result<AgentOptions> read_agent_options(const Daemon& daemon, const Site& site) {
  AgentOptions options{.name = site.name, .hardware = site.hardware};
  ALLOT_ASSIGN(options.own_settings, read_own_settings(daemon));
  ALLOT_ASSIGN(const std::optional<int64_t> retires, positive_option(daemon, "retires-at"));
  ALLOT_ASSIGN(const std::optional<int64_t> idle, positive_option(daemon, "idle-exit"));
  if (retires) options.retires = from_unix_seconds(*retires);
  if (idle) options.idle_exit = Seconds{*idle};
  options.pilot = retires || idle;
  if (geteuid() != 0 && site.spans_machines) options.only_user = posix::current_user().name;
  return options;
}

Result<std::optional<Settings>> read_own_settings(const Daemon& daemon) {
  ALLOT_ASSIGN(const std::optional<int64_t> cpus, positive_option(daemon, "cpus"));
  ALLOT_ASSIGN(const std::optional<int64_t> memory, positive_option(daemon, "memory"));
  const std::optional<std::string> file = daemon.option("config");
  if (!cpus && !memory && !file) return std::optional<Settings>{};
  Settings settings = config::default_settings();
  if (file) {
    ALLOT_ASSIGN(config::LoadedSettings loaded, config::load_settings(*file));
    settings = std::move(loaded.settings);
  }
  if (cpus) settings.shape.cpus = cpus;
  if (memory) settings.shape.memory_mib = memory;
  for (NodeSpec& node : settings.nodes) {
    node.cpus = cpus.value_or(node.cpus);
    if (memory) node.memory_mib = memory;
  }
  return std::optional(std::move(settings));
}

}  // namespace allot::agent
