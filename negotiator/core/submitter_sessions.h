// The negotiator's side of its sessions with submit daemons.
#pragma once

#include <map>
#include <string>

#include "negotiator/core/offer_window.h"
#include "negotiator/core/policy/policy_changes.h"

namespace allot::negotiator {

class SubmitterSessions {
 public:
  SubmitterSessions(PoolState& pool, PolicyChanges& policy_changes) : pool_(pool), policy_changes_(policy_changes) {}

  void on_opened(const std::string& name);
  void on_message(const std::string& name, FromSubmitter message);
  void on_closed(const std::string& name);
  // Asks a submit daemon on behalf of the service or of another submit daemon. Every call gets a last answer.
  void ask(const std::string& name, ReplyTo reply_to, Caller caller, Call call);

  // Ends the session of one that sits on an offer, so that what the offer holds goes to others.
  void on_timer();
  std::optional<BootTime> next_deadline() const;
  // Just before the effects are taken: keeps back the offers that their submit daemon could not yet answer.
  void pace_offers();

 private:
  void hang_up(const std::string& name, std::string_view why);

  void handle(const std::string&, std::monostate) {}
  void handle(const std::string& name, SubmitterSnapshot part);
  void handle(const std::string& name, const Demand& demand);
  void handle(const std::string& name, const DemandCount& change) { pool_.submitters.on_count(name, change); }
  void handle(const std::string& name, Accept accept);
  void handle(const std::string& name, const Decline& decline);
  void handle(const std::string& name, const StopClaim& stop) { pool_.claims.on_stop(name, stop); }
  void handle(const std::string& name, const SignalClaim& signal) { pool_.claims.on_signal(name, signal); }
  void handle(const std::string& name, const AmendClaim& change) { pool_.token_grants.on_amend(name, change); }
  void handle(const std::string& name, WantTokens request) {
    pool_.token_grants.on_want(name, std::move(request), pool_.why_not_granting());
  }
  void handle(const std::string& name, const DropWant& drop) { pool_.token_grants.on_drop(name, drop); }
  void handle(const std::string& name, const ClaimSettled& settled) { pool_.claims.on_settled(name, settled.claim); }
  void handle(const std::string& name, const UsageRecord& record) { pool_.submitters.on_usage(name, record); }
  void handle(const std::string& name, const QueuedCount& count) { pool_.counts.on_count(name, count, pool_.now.wall); }
  void handle(const std::string& name, const Admit& request);
  void handle(const std::string& name, const AdmitDone& done) {
    pool_.counts.on_admit_done(name, done.id, pool_.now.wall);
  }
  void handle(const std::string& name, const ForwardedCall& call);
  void handle(const std::string& name, ForwardedAnswer answer);
  void handle(const std::string& name, const WantJobIds& want) {
    pool_.directory.on_want(name, want, pool_.policy().settings.jobs.first_id);
  }
  void handle(const std::string& name, const PolicyStored& stored) {
    pool_.submitters.on_policy_stored(name, stored.version);
  }

  PoolState& pool_;
  PolicyChanges& policy_changes_;
  std::map<std::string, SubmitterSnapshot> partial_snapshots_;
  std::map<CallId, std::pair<std::string, ReplyTo>> asked_;  // who was asked, and by whom
  uint64_t last_asked_ = 0;
  std::map<std::string, OfferWindow> windows_;  // of those that do not wait for their link
};

}  // namespace allot::negotiator
