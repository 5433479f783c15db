// How many jobs wait for each limit.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "negotiator/core/history/limit_catalogue.h"

namespace allot::negotiator::history {

// A job waits for the one limit that its reason names, for as long as it does. So does a running job that has asked for
// tokens, which counts once for a limit however many of its commands wait there.
class LimitWaits {
 public:
  LimitWaits(LimitJournal& journal, LimitCatalogue& catalogue, const Scheduler& scheduler)
      : journal_(journal), catalogue_(catalogue), scheduler_(scheduler) {}

  void on_reason(const GroupKey& group, const Blocker& blocker);
  // Once the scheduler has the group's new count, or has forgotten it.
  void on_count(const GroupKey& group);
  void on_closed(const std::string& submitter);
  void on_token_wait(const TokenWait& wait);

 private:
  struct Counted {
    Tally* tally = nullptr;
    int64_t jobs = 0;
  };

  void count(Counted& counted, int64_t jobs);
  bool has_request(ClaimId claim, const Tally* tally) const;

  LimitJournal& journal_;
  LimitCatalogue& catalogue_;
  const Scheduler& scheduler_;
  std::map<std::string, std::unordered_map<GroupId, Counted>> groups_;  // by submit daemon
  std::map<std::pair<ClaimId, uint64_t>, Tally*> requests_;             // of running jobs
};

}  // namespace allot::negotiator::history
