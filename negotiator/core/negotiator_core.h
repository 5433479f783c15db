// The negotiator's decisions, with no socket, clock or database.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "negotiator/core/licences/probe_report.h"
#include "negotiator/core/outbox.h"

namespace allot::negotiator {

struct Startup {
  Settings settings;
  uint64_t incarnation = 0;  // on disk already, and above every earlier one
  std::vector<StoredRow> rows;
  std::vector<LimitLevels> limit_levels;
};

// Tell it of everything that has happened, then call turn() and carry out the effects. Opening a session closes the
// peer's earlier one. A session that the effects close needs no on_..._closed().
class NegotiatorCore {
 public:
  // Fails if a row cannot be read, or the configuration does not go with the stored accounts.
  static Result<NegotiatorCore> create(Startup startup, Now now);
  NegotiatorCore(NegotiatorCore&&) noexcept;
  ~NegotiatorCore();

  void on_submitter_opened(const std::string& name, Now now);
  void on_submitter_message(const std::string& name, FromSubmitter message, Now now);
  void on_submitter_closed(const std::string& name, Now now);
  void on_agent_opened(const std::string& name, Now now);
  void on_agent_message(const std::string& name, FromAgent message, Now now);
  void on_agent_closed(const std::string& name, Now now);

  void on_stored(uint64_t serial, const Status& status, Now now);
  void on_probe(const RunProbe& run, const ProbeAnswers& answers, Now now);
  void on_forecast_done(Now now);
  void on_power_off(const std::string& machine, const Status& outcome, Now now);
  // The service's own call, to the pool or to a named submit daemon. It is answered in `local_answers`.
  void on_local_call(CallId id, const std::string& submitter, const Caller& caller, const Call& call, Now now);
  void on_service_answer(const ReplyTo& reply_to, Answer answer, Now now);
  // Answers a Reconfigure that the service has read the files for.
  void on_settings(const ReplyTo& reply_to, config::LoadedSettings loaded, bool dry_run, Now now);
  // Only the pool's owner is told the token.
  void set_web_address(std::string address, std::string token);
  // They are given with the pool's health.
  void set_head_problems(std::vector<std::string> problems);

  // Stops granting, and extends every lease until the negotiator's return.
  void on_shutdown(Now now);
  // Once the effects taken so far are carried out, the process may exit.
  bool has_shut_down() const;

  Effects turn(Now now);
  // When turn() is next due though nothing happens.
  std::optional<BootTime> next_deadline() const;

  const Policy& policy() const;
  // Aborts unless every running total equals a recount.
  void check_invariants() const;

 private:
  struct Parts;
  explicit NegotiatorCore(std::unique_ptr<Parts> parts);
  Parts& at(Now now);

  std::unique_ptr<Parts> parts_;
};

}  // namespace allot::negotiator
