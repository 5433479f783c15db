// An agent's real core, on a machine whose shepherds and spool outlive it.
#pragma once

#include "startd_agent/core/agent_core.h"
#include "tests/simulation/negotiator_host.h"

namespace allot::faults {

class AgentHost : public DiallingHost {
 public:
  enum class Death { none, before_spawn, after_spawn };
  // With the first three it launches nothing. With the last, every command exits with an error at once.
  enum class Defect { none, broken_disk, full_disk, no_name_service, broken_library };

  AgentHost(Timeline& timeline, std::string name, NegotiatorHost& negotiator, Checker& checker)
      : DiallingHost(timeline, std::move(name), Role::agent, negotiator), checker_(checker) {}

  // Every process dies. The spool is not synced, so any of it may be lost.
  void power_off();
  // Evicts its jobs, signs off and exits.
  void shut_down();
  // The system tells the agent or the shepherds to stop, soon kills what is left, and starts again with its spool.
  void reboot();
  void set_defect(Defect defect);
  size_t spooled() const { return spool_.size(); }
  // It is stopping a job, or rebooting.
  bool is_busy() const;

  // When it dies at its next start of a job.
  Death dies = Death::none;
  // A job whose work is done does not exit while this is set.
  bool jobs_linger = false;
  int64_t renewals_asked = 0;

 private:
  struct Shepherd {
    Millis spawned{};
    Millis dying_time{};
    std::optional<StopClaim> stop;
  };

  void on_start() override;
  void on_crash() override { core_.reset(); }
  void take_turn() override;
  void on_connected() override;
  void on_frame(const std::string& frame) override;
  void on_disconnected() override;

  void apply(const FromAgent& message);
  void apply(const agent::KeepLease& lease);
  void apply(const StartClaim& start);
  void apply(const StopClaim& stop);
  void apply(const AmendClaim& change);
  void apply(const ClaimSettled& settled) { spool_.erase(settled.claim); }
  void apply(const agent::Exit&);
  template <class Other>
  void apply(const Other&) {}

  void halt(const std::string& detail);
  void fail_launch(const StartClaim& start);
  void exit_after(Millis delay, ClaimId claim);
  void watch_time_limit(const Claim& claim);
  void end_process(ClaimId claim, EndCause cause, const std::string& detail, int32_t exit_code = 0);
  void record_end(ClaimId claim, const Outcome& outcome);

  Checker& checker_;
  std::optional<agent::AgentCore> core_;
  std::map<ClaimId, HeldClaim> spool_;
  std::map<ClaimId, Shepherd> shepherds_;
  BootTime lease_ = agent::kNoLease;
  Defect defect_ = Defect::none;
  bool rebooting_ = false;
};

}  // namespace allot::faults
