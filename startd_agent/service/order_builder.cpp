#include "startd_agent/service/order_builder.h"

#include <algorithm>

#include <unistd.h>

#include "schema/posix/files.h"
#include "schema/resources/amount.h"

namespace allot::agent {
namespace {

GpuRuntime runtime_of(const Hardware& hardware) {
  if (hardware.gpus.empty()) return GpuRuntime::unknown;
  return hardware.gpus[0].vendor == GpuVendor::nvidia ? GpuRuntime::cuda : GpuRuntime::rocm;
}

// None unless every GPU that the job was given is one that was found: a configuration may name them otherwise.
std::vector<std::string> devices_not_given(const Hardware& hardware, const ClaimPart& part) {
  std::vector<Gpu> others = hardware.gpus;
  for (const Device& device : part.devices) {
    const auto is_it = [&](const Gpu& gpu) { return gpu.id == device.id; };
    if (device.resource == "gres/gpu" && std::erase_if(others, is_it) == 0) return {};
  }
  std::vector<std::string> files;
  files.reserve(others.size());
  for (const Gpu& gpu : others) files.push_back(gpu.file);
  return files;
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
              .hooks = {hooks.prolog, hooks.epilog, hooks.energy, hooks.job_wrapper, hooks.timeout},
              .confinement = settings_.jobs.enforce_requests ? confine(start.claim.id, *part) : Confinement{},
              .cgroups = site_.cgroups,
              .scratch_prefix = scratch_prefix_,
              .agent_socket = site_.socket,
              .submitter_address = std::move(start.submitter_address),
              .gpu_runtime = runtime_of(site_.hardware)};
  order.unpropagated_limits = settings_.jobs.unpropagated_limits;
  order.claim = std::move(start.claim);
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

Confinement OrderBuilder::confine(ClaimId claim, const ClaimPart& part) {
  const Unconfined& unconfined = settings_.jobs.unconfined;
  Confinement confinement;
  if (!unconfined.gpus) confinement.hidden_devices = devices_not_given(site_.hardware, part);
  if (const int64_t mib = amount_of(part.resources, "mem").ceil(); mib > 0 && !unconfined.memory)
    confinement.memory_bytes = mib << 20;
  if (unconfined.cpus) return confinement;
  const Amount cpus = amount_of(part.resources, "cpu");
  if (cpus.ticks > 0) confinement.cpus = cpus;
  if (cpus == Amount::whole(cpus.floor())) confinement.pinned_cpus = pins_.take(claim, cpus.floor());
  return confinement;
}

bool OrderBuilder::shares_files_with(const std::string& submitter_address) const {
  if (!site_.spans_machines || (!pool_domain_.empty() && pool_domain_ == settings_.shape.filesystem_domain))
    return true;
  const std::string host = submitter_address.substr(0, submitter_address.rfind(':'));
  return host == own_host_ || host == "[" + own_host_ + "]";
}

}  // namespace allot::agent
