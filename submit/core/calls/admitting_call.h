// What a submission and an edit share: each may wait for the history, to learn of a dependency's target, for the
// site's filter, and for the negotiator, where a pool-wide count gates it.
#pragma once

#include "submit/core/calls/dependency_targets.h"
#include "submit/core/calls/pool_counts.h"
#include "submit/core/calls/site_filter.h"

namespace allot::submit {

class AdmittingCall : public CallHandler {
 public:
  AdmittingCall(Context& context, CallId id, const Caller& caller)
      : CallHandler(context, id, caller), targets_(context), counts_(context, id), filter_(context, id, caller_) {}

  Progress step() override;
  Progress on_history(const HistoryPage& page) override;
  Progress on_admitted(const Admitted& admitted) override;
  Progress on_filtered(const FilterVerdict& verdict) override;
  Progress on_answer(const Answer& answer) override;
  Progress on_disconnected() override;

 protected:
  // An error refuses the call.
  virtual Result<Progress> advance() = 0;
  // What the site's filter has changed in a call that it accepts.
  virtual Status take_changes(const FilterVerdict& verdict) = 0;
  // An error for advance() to return, where the refusal has more than a message.
  Error refused(Refusal refusal);
  // Checks one block. It fails if the block's expressions need too much work, whatever else came of that.
  Status within_allowance(const std::function<Status()>& check);
  // Keeps the first few that differ.
  void warn(std::vector<std::string> warnings);
  Status heed(SubmitRequirements::Verdict verdict);

  DependencyTargets targets_;
  PoolCounts counts_;
  SiteFilter filter_;
  std::vector<std::string> warnings_;

 private:
  std::optional<Refusal> refusal_;
};

}  // namespace allot::submit
