// The checker's own record of who held which token for how long, to compare with the negotiator's.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "schema/proto/limit_history.h"
#include "schema/proto/submitter_link.h"

namespace allot::faults {

// An attempt holds its tokens from its offer until its end. Its seat-time is one figure, unless something makes a date
// uncertain, and then it is a range: clocks that disagree, or a crash that takes the only copy of the date with it.
class SeatTime {
 public:
  struct Range {
    double least = 0;
    double most = 0;
  };
  // Seat-seconds by token, user and account.
  using Totals = std::map<std::tuple<std::string, std::string, std::string>, Range>;

  // The negotiator's, also while it is down.
  std::function<Now()> clock;

  void on_offer(const Claim& claim);
  void on_gone(const std::string& machine, ClaimId claim);
  void on_end_reported(ClaimId claim);
  void on_usage(const UsageRecord& record);
  // The negotiator is handed this.
  void on_heard(const FromSubmitter& message);
  // All that it had been told before this time is on its disk.
  void on_stored(BootTime time) { stored_until_ = time; }
  void on_crash();
  // Often enough to see every step of the clock that the negotiator does.
  void watch_clock();

  // The most that may have been recorded for attempts that never started, where a crash took the news of that.
  double seconds_in_doubt() const;
  // These two are for when every attempt has ended. The second is empty if the negotiator's record agrees.
  Totals totals() const;
  std::string disagreement(const LimitHistory& history) const;

 private:
  struct TokenStep {
    Tres added;  // negative where tokens were given back
    BootTime earliest{};
    std::optional<BootTime> latest;  // absent is the attempt's end
  };

  struct Tenure {
    Claim claim;
    Tres first_charged;
    BootTime offered{};
    std::vector<TokenStep> steps;
    std::optional<BootTime> gone;  // the process on its first machine
    std::optional<BootTime> reported;
    std::optional<UsageRecord> usage;
    std::optional<BootTime> doubtful_until;  // a crash lost the news of its end
    bool outlived_a_negotiator = false;
  };

  void note_step(Tenure& tenure, const Claim& next, BootTime earliest);
  void note_listed(Tenure& tenure, const Claim& listed);
  Range length_of(const Tenure& tenure) const;
  Range seat_seconds(const Tenure& tenure, const std::string& resource) const;

  std::map<ClaimId, Tenure> tenures_;
  BootTime stored_until_{};
  std::optional<Now> last_clock_;
  Millis stepped_{};
};

}  // namespace allot::faults
