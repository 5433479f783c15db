// The negotiator's side of its sessions with agents.
#pragma once

#include <string>

#include "negotiator/core/pool_state.h"

namespace allot::negotiator {

// An agent speaks only for the machine that its certificate names.
class AgentSessions {
 public:
  explicit AgentSessions(PoolState& pool) : pool_(pool) {}

  void on_opened(const std::string& name);
  void on_message(const std::string& name, FromAgent message);
  void on_closed(const std::string& name);
  void on_timer();

 private:
  void hang_up(const std::string& name, std::string_view why);

  void handle(const std::string&, std::monostate) {}
  void handle(const std::string&, const Inspection&) {}
  void handle(const std::string& name, const AgentSnapshot& snapshot) {
    pool_.claims.on_agent_snapshot(name, snapshot);
  }
  void handle(const std::string& name, Machine machine);
  void handle(const std::string& name, const RenewLease& request) {
    if (pool_.fleet.awaits_reboot(name)) pool_.fleet.advance_reboot(name, request, pool_.claims.alive_on(name).empty());
    pool_.fleet.on_renew(name, request);
  }
  void handle(const std::string& name, const ClaimEnded& ended) { pool_.claims.on_ended(name, ended); }
  void handle(const std::string& name, ClaimProgress progress) { pool_.claims.on_progress(name, std::move(progress)); }
  void handle(const std::string& name, const ClaimRecorded& report) { pool_.claims.on_recorded(name, report); }
  void handle(const std::string& name, const DrainSelf& drain);
  void handle(const std::string& name, const SignOff& sign_off);

  PoolState& pool_;
};

}  // namespace allot::negotiator
