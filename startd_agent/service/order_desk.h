// Turns the negotiator's word to start a claim into all that a shepherd needs on this machine.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "schema/proto/agent_link.h"
#include "schema/proto/shepherd.h"
#include "schema/result.h"
#include "startd_agent/core/cpu_pins.h"
#include "startd_agent/core/hardware.h"

namespace allot::agent {

// What stays the same while an agent runs.
struct Site {
  std::string name;
  Hardware hardware;
  CgroupPlace cgroups;
  std::string scratch_folder;  // unless EXECUTE names another
  std::string socket;
  std::string boot_id;
  bool spans_machines = false;
};

class OrderDesk {
 public:
  explicit OrderDesk(const Site& site) : site_(site), pins_(site.hardware.cpus_by_numa_node) {}

  // `pool_domain` is the FILESYSTEM_DOMAIN of the pool's configuration, whatever this machine's own says. Fails if
  // scratch folders cannot be made.
  Status set_settings(Settings settings, std::string pool_domain);
  void set_own_host(std::string host) { own_host_ = std::move(host); }

  // Looks the user up, so that make_order() need not. A failure is left for that to report.
  void expect(const std::string& user, Now now) { (void)find_job_user({.user = user}, now); }
  // An outcome if the job cannot run here.
  std::variant<Order, Outcome> make_order(StartClaim start, Now now);
  void adopt(const Order& order) { pins_.keep(order.claim.id, order.confinement.pinned_cpus); }
  void release(ClaimId claim) { pins_.release(claim); }

 private:
  struct KnownUser {
    JobUser user;
    BootTime expires;
  };

  Result<JobUser> find_job_user(const Launch& launch, Now now);
  Confinement confine(ClaimId claim, const ClaimPart& part);
  bool shares_files_with(const std::string& submitter_address) const;

  const Site& site_;
  CpuPins pins_;
  Settings settings_;
  std::string pool_domain_;
  std::string own_host_;
  std::string scratch_prefix_;
  std::map<std::string, KnownUser> users_;
};

}  // namespace allot::agent
