// The negotiator's real core, with its database in memory.
#pragma once

#include "negotiator/core/negotiator_core.h"
#include "schema/proto/session.h"
#include "schema/store/database.h"
#include "tests/simulation/checker.h"
#include "tests/simulation/head_log.h"
#include "tests/simulation/host.h"

namespace allot::faults {

class NegotiatorHost : public Host {
 public:
  NegotiatorHost(Timeline& timeline, Checker& checker, Settings settings, const Accounts& accounts);

  void accept(Role role, const std::string& peer, Socket* socket);
  // As on SIGTERM.
  void stop_cleanly();
  // While it is down: its next start is on another machine, which has only the log.
  void move_to_standby();
  // Changes the file, and reloads it if the daemon is there to be asked.
  void reconfigure(Settings settings);
  // An admin's call. It is lost if the daemon is not there.
  void call(const Call& call);

  // These need the daemon to be up.
  const Policy& policy() const { return core_->policy(); }
  std::set<std::string> drained_machines();
  LimitHistory limit_history();
  double stored_usage_seconds();
  void check_invariants() const { core_->check_invariants(); }

  // The site's POWER_OFF_COMMAND. Returns whether it succeeded.
  std::function<bool(const std::string& machine)> power_off;
  bool disk_full = false;
  Millis slowest_commit{20};

 private:
  void on_start() override;
  void on_crash() override;
  void take_turn() override;
  void commit_next();
  void run_power_off(const std::string& machine);

  Checker& checker_;
  Settings settings_;
  HeadLog log_;
  store::Database disk_;
  uint64_t incarnation_ = 0;
  std::optional<negotiator::NegotiatorCore> core_;
  std::map<std::string, Socket*> submitters_;
  std::map<std::string, Socket*> agents_;
  std::deque<std::pair<negotiator::Write, BootTime>> writes_;  // each with the time of its turn
  bool committing_ = false;
  Answer last_answer_;
};

// A daemon that keeps one session with the negotiator.
class DiallingHost : public Host {
 public:
  DiallingHost(Timeline& timeline, std::string name, Role role, NegotiatorHost& negotiator)
      : Host(timeline, std::move(name)), role_(role), negotiator_(negotiator) {}

 protected:
  virtual void on_connected() = 0;
  virtual void on_frame(const std::string& frame) = 0;
  virtual void on_disconnected() = 0;

  void dial();
  // Ends the session without telling this daemon's core.
  void hang_up();

  Socket* session_ = nullptr;

 private:
  Role role_;
  NegotiatorHost& negotiator_;
};

}  // namespace allot::faults
