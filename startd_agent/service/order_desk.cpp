#include "startd_agent/service/order_desk.h"

#include <algorithm>

#include <unistd.h>

#include "schema/amount.h"
#include "schema/posix/files.h"
#include "schema/posix/users.h"

namespace allot::agent {
namespace {

// Asking the name service costs more than a short job does.
constexpr Seconds kUserMemory{30};
constexpr int kCannotCreateProcess = 6;  // HTCondor's HoldReasonCode

// The name decides. A user whom neither machine has a name for keeps their number.
Result<posix::User> local_user(const Launch& launch) {
  Result<posix::User> named = posix::find_user(launch.user);
  if (named || launch.user != std::to_string(launch.uid)) return named;
  posix::User numbered = posix::user_with_id(launch.uid, launch.gid);
  if (numbered.name != launch.user) return named;
  return numbered;
}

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

Status OrderDesk::set_settings(Settings settings, std::string pool_domain) {
  settings_ = std::move(settings);
  pool_domain_ = std::move(pool_domain);
  users_.clear();
  const std::string& execute = settings_.shape.execute_folder;
  scratch_prefix_ = execute.empty() ? site_.scratch_folder + "/job-" : execute + "/" + site_.cgroups.prefix;
  return posix::make_folders(execute.empty() ? site_.scratch_folder : execute);
}

std::variant<Order, Outcome> OrderDesk::make_order(StartClaim start, Now now) {
  const std::vector<ClaimPart>& parts = start.claim.parts;
  const auto part = std::find_if(parts.begin(), parts.end(), [&](auto& one) { return one.machine == site_.name; });
  Result<JobUser> user =
      part == parts.end() ? fail("it has no part on {}", site_.name) : find_job_user(start.launch, now);
  if (!user) {
    return Outcome{.cause = EndCause::launch_failed,
                   .detail = user.error().message,
                   .hold_code = kCannotCreateProcess,
                   .ended = now.wall};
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
              .user = *std::move(user),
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

Result<JobUser> OrderDesk::find_job_user(const Launch& launch, Now now) {
  if (const auto known = users_.find(launch.user); known != users_.end() && now.boot < known->second.expires) {
    return known->second.user;
  }
  ALLOT_ASSIGN(posix::User user, local_user(launch));
  if (geteuid() != 0 && user.uid != geteuid()) {
    return fail("the agent on {} was not started by root, so it cannot run jobs as {}", site_.name, user.name);
  }
  if (user.uid == 0 && !settings_.jobs.allow_root.value_or(!site_.spans_machines)) {
    return fail("{} runs no job as root unless ALLOW_ROOT_JOBS = true", site_.name);
  }
  JobUser found{std::move(user.name), user.uid, user.gid, std::move(user.groups), std::move(user.home)};
  users_[launch.user] = {found, now.boot + kUserMemory};
  return found;
}

Confinement OrderDesk::confine(ClaimId claim, const ClaimPart& part) {
  Confinement confinement{.hidden_devices = devices_not_given(site_.hardware, part)};
  if (const int64_t mib = amount_of(part.resources, "mem").ceil(); mib > 0) confinement.memory_bytes = mib << 20;
  const Amount cpus = amount_of(part.resources, "cpu");
  if (cpus.ticks > 0) confinement.cpus = cpus;
  if (cpus == Amount::whole(cpus.floor())) confinement.pinned_cpus = pins_.take(claim, cpus.floor());
  return confinement;
}

bool OrderDesk::shares_files_with(const std::string& submitter_address) const {
  if (!site_.spans_machines || (!pool_domain_.empty() && pool_domain_ == settings_.shape.filesystem_domain))
    return true;
  const std::string host = submitter_address.substr(0, submitter_address.rfind(':'));
  return host == own_host_ || host == "[" + own_host_ + "]";
}

}  // namespace allot::agent
