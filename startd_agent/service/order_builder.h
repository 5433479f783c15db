// Turns the negotiator's word to start a claim into all that a shepherd needs on this machine.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "schema/base/result.h"
#include "schema/posix/users.h"
#include "schema/proto/agent_link.h"
#include "schema/proto/shepherd.h"
#include "startd_agent/core/cpu_pins.h"
#include "startd_agent/core/hardware.h"
#include "startd_agent/spool/launch_failure.h"

namespace allot::agent {

// What stays the same while an agent runs.
struct Site {
  std::string name;
  Hardware hardware;
  CgroupPlace cgroups;
  std::string scratch_folder;  // unless EXECUTE names another
  std::string socket;
  std::string log_file;
  std::string boot_id;
  bool spans_machines = false;
};

class OrderBuilder {
 public:
  explicit OrderBuilder(const Site& site) : site_(site), pins_(site.hardware.cpus_by_numa_node) {}

  // `pool_domain` is the FILESYSTEM_DOMAIN of the pool's configuration, whatever this machine's own says. Fails if
  // scratch folders cannot be made.
  Status set_settings(Settings settings, std::string pool_domain);
  void set_own_host(std::string host) { own_host_ = std::move(host); }

  // An outcome if the job cannot run here. `owner` is what the name service said.
  std::variant<Order, Outcome> make_order(StartClaim start, const Result<posix::User>& owner, Now now);
  void adopt(const Order& order);
  void release(ClaimId claim) { pins_.release(claim); }

 private:
  std::optional<LaunchFailure> refuse_user(const Result<posix::User>& owner) const;
  void give_hardware(Order& order);
  bool shares_files_with(const std::string& submitter_address) const;

  const Site& site_;
  CpuPins pins_;
  Settings settings_;
  std::string pool_domain_;
  std::string own_host_;
  std::string scratch_prefix_;
};

}  // namespace allot::agent
