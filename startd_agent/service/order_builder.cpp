#include "startd_agent/service/order_builder.h"

#include <algorithm>

#include <sys/stat.h>
#include <unistd.h>

#include "schema/posix/files.h"
#include "schema/resources/amount.h"
#include "startd_agent/core/gpu_access.h"

namespace allot::agent {
namespace {

GpuRuntime runtime_of(const Hardware& hardware) {
  if (hardware.gpus.empty()) return GpuRuntime::unknown;
  return hardware.gpus[0].vendor == GpuVendor::nvidia ? GpuRuntime::cuda : GpuRuntime::rocm;
}

bool is_device_file(const std::string& path) {
  struct stat facts {};
  return stat(path.c_str(), &facts) == 0 && S_ISCHR(facts.st_mode);
}

bool may_have_steps(const Launch& launch) {
  return std::ranges::any_of(launch.environment,
                             [](const std::string& entry) { return entry.starts_with("SLURM_JOB_ID="); });
}

}  // namespace

Status OrderBuilder::set_settings(Settings settings, std::string pool_domain) {
  settings_ = std::move(settings);
  pool_domain_ = std::move(pool_domain);
  const std::string& execute = settings_.shape.execute_folder;
  scratch_prefix_ = execute.empty() ? site_.scratch_folder + "/job-" : execute + "/" + site_.cgroups.prefix;
  return posix::make_folders(execute.empty() ? site_.scratch_folder : execute);
}

std::variant<Order, Outcome> OrderBuilder::make_order(StartClaim start, const Result<posix::User>& owner, Now now) {
  const std::vector<ClaimPart>& parts = start.claim.parts;
  const auto part = std::find_if(parts.begin(), parts.end(), [&](auto& one) { return one.machine == site_.name; });
  const std::optional<LaunchFailure> refusal =
      part == parts.end() ? LaunchFailure{Blame::job, "it has no part on " + site_.name} : refuse_user(owner);
  if (refusal) {
    Outcome outcome = outcome_of(*refusal, start.launch, site_.name);
    outcome.ended = now.wall;
    outcome.unknown_user = !owner;
    return outcome;
  }
  std::optional<FileTransfer>& transfer = start.launch.transfer;
  if (transfer && transfer->only_if_needed && shares_files_with(start.submitter_address)) transfer.reset();
  if (!start.launch.script.empty() && part == parts.begin()) {
    // The script's srun passes it on to every task, and PyTorch scripts meet there.
    constexpr std::string_view kLaunchAddress = "SLURM_LAUNCH_NODE_IPADDR=";
    std::erase_if(start.launch.environment,
                  [&](const std::string& entry) { return entry.starts_with(kLaunchAddress); });
    start.launch.environment.push_back(std::string(kLaunchAddress) + own_host_);
  }
  const HookSettings& hooks = settings_.hooks;
  Order order{.launch = std::move(start.launch),
              .part = static_cast<int>(part - parts.begin()),
              .user = {owner->name, owner->uid, owner->gid, owner->groups, owner->home},
              .boot_id = site_.boot_id,
              .began = now.boot,
              .kill_wait = settings_.kill_wait,
              .over_time_limit = settings_.jobs.over_time_limit,
              .hooks = {hooks.prolog, hooks.epilog, hooks.energy, hooks.job_wrapper, hooks.timeout, hooks.task_prolog,
                        hooks.task_epilog,
                        hooks.container_runtime.empty() ? site_.hardware.container_runtime : hooks.container_runtime},
              .cgroups = site_.cgroups,
              .scratch_prefix = scratch_prefix_,
              .agent_socket = site_.socket,
              .submitter_address = std::move(start.submitter_address),
              .gpu_runtime = runtime_of(site_.hardware)};
  order.unpropagated_limits = settings_.jobs.unpropagated_limits;
  order.mpi_default = settings_.jobs.mpi_default;
  order.claim = std::move(start.claim);
  give_hardware(order);
  return order;
}

std::optional<LaunchFailure> OrderBuilder::refuse_user(const Result<posix::User>& owner) const {
  if (!owner) return LaunchFailure{Blame::either, owner.error().message};
  if (geteuid() != 0 && owner->uid != geteuid()) {
    return LaunchFailure{
        Blame::either,
        fmt::format("the agent on {} was not started by root, so it cannot run jobs as {}", site_.name, owner->name)};
  }
  if (owner->uid == 0 && !settings_.jobs.allow_root.value_or(!site_.spans_machines)) {
    return LaunchFailure{Blame::job, site_.name + " runs no job as root unless ALLOW_ROOT_JOBS = true"};
  }
  return std::nullopt;
}

void OrderBuilder::give_hardware(Order& order) {
  const ClaimPart& part = order.claim.parts[order.part];
  const bool enforce = settings_.jobs.enforce_requests;
  const Unconfined& unconfined = settings_.jobs.unconfined;
  const bool hide = enforce && !unconfined.gpus;
  GpuAccess access = plan_gpu_access(site_.hardware.gpus, part,
                                     [&](const std::string& file) { return !hide || is_device_file(file); });
  order.gpus = std::move(access.given);
  // Cores are set aside even if the job is not pinned, so that two jobs never bind their tasks to the same.
  const Amount cpus = amount_of(part.resources, "cpu");
  std::vector<int> pins;
  if (cpus == Amount::whole(cpus.floor()) && (enforce || may_have_steps(order.launch)))
    pins = pins_.take(order.claim.id, cpus.floor());
  for (const int cpu : pins) order.cpus.push_back(site_.hardware.cpu_places.at(cpu));
  if (!enforce) return;
  if (hide) order.confinement.hidden_devices = std::move(access.to_hide);
  if (const int64_t mib = amount_of(part.resources, "mem").ceil(); mib > 0 && !unconfined.memory)
    order.confinement.memory_bytes = mib << 20;
  if (unconfined.cpus) return;
  order.confinement.pinned_cpus = std::move(pins);
  if (cpus.ticks > 0) order.confinement.cpus = cpus;
}

void OrderBuilder::adopt(const Order& order) {
  // An order of release 0.1.0 has only these.
  std::vector<int> pins = order.confinement.pinned_cpus;
  for (const CpuPlace& cpu : order.cpus) pins.push_back(cpu.id);
  pins_.keep(order.claim.id, pins);
}

bool OrderBuilder::shares_files_with(const std::string& submitter_address) const {
  if (!site_.spans_machines || (!pool_domain_.empty() && pool_domain_ == settings_.shape.filesystem_domain))
    return true;
  const std::string host = submitter_address.substr(0, submitter_address.rfind(':'));
  return host == own_host_ || host == "[" + own_host_ + "]";
}

}  // namespace allot::agent
