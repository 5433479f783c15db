// Tokens that running jobs ask for, from the request until every machine of the job has them on record.
#pragma once

#include <map>
#include <set>

#include "negotiator/core/claim_table.h"

namespace allot::negotiator {

// A job is told that it has tokens only once both its queue and each of its machines would report them to a restarted
// negotiator, which may hear from either side alone. A want ends with its submit daemon's session.
class TokenGrants {
 public:
  TokenGrants(Outbox& outbox, Scheduler& scheduler, const Fleet& fleet, ClaimTable& claims)
      : outbox_(outbox), scheduler_(scheduler), fleet_(fleet), claims_(claims) {}

  // `why_not_now` is set while the negotiator grants nothing.
  void on_want(const std::string& submitter, WantTokens request, const std::optional<std::string>& why_not_now);
  void on_drop(const std::string& submitter, const DropWant& drop);
  void on_amend(const std::string& submitter, const AmendClaim& change);
  void on_submitter_closed(const std::string& submitter);
  void on_verdicts(const std::vector<TokenVerdict>& verdicts);
  // Answers the granted wants that are now on record, and those that will not be.
  void review();

  // The machines that the claim's granted wants wait for.
  std::vector<std::string> awaited_machines(ClaimId claim) const;

 private:
  using WantId = std::pair<ClaimId, uint64_t>;
  struct Want {
    std::string submitter;
    bool waits = false;
    Tres granted;                     // until an amendment has them
    std::optional<int64_t> revision;  // of the first that did
  };

  Tres granted_to(ClaimId claim) const;
  std::optional<Refusal> obstacle(const WantId& id, const Want& want);
  void forget(WantId id);
  void conclude(WantId id, std::optional<Refusal> refusal);

  Outbox& outbox_;
  Scheduler& scheduler_;
  const Fleet& fleet_;
  ClaimTable& claims_;
  std::map<WantId, Want> wants_;
  std::set<WantId> under_way_;  // those that have been granted
};

}  // namespace allot::negotiator
