// Processes that take tokens and give them back in mid-job, as `allot token` does for them.
#pragma once

#include <deque>

#include "tests/simulation/submit_host.h"

namespace allot::faults {

struct TokenUse {
  std::string token = "db";
  int64_t amount = 1;
  bool lent = true;  // as by `allot token run`, and not `acquire`
  Millis patience = Seconds{100};
  std::optional<Millis> held_for;  // absent is until the job ends
};

class TokenUsers {
 public:
  enum class Stage { asking, holding, giving_back, over };
  struct Use {
    ClaimId claim{};
    TokenUse asked;
    Millis began{};
    Stage stage = Stage::asking;
    bool was_granted = false;
    std::string refusal;
    int64_t tries = 0;  // an answer to any but the last is not heard
  };

  TokenUsers(Timeline& timeline, Checker& checker, const std::vector<std::unique_ptr<SubmitHost>>& queues)
      : timeline_(timeline), checker_(checker), queues_(queues) {}

  // What is returned follows the use for the rest of the run.
  const Use& take(ClaimId claim, TokenUse asked);
  // Of the tokens that the job started with.
  const Use& release(ClaimId claim, const std::string& token, int64_t amount);

  // Some process still waits, or has yet to give back.
  bool is_busy() const;
  const std::deque<Use>& uses() const { return uses_; }

 private:
  Use& use_of(uint64_t key) { return uses_.at(key - 1); }
  void ask(uint64_t key);
  void on_answered(uint64_t key, const Status& taken, bool waited);
  void give_back(uint64_t key);
  // False, and the use is over, once its job has no process.
  bool lives(Use& use);
  SubmitHost& queue_of(const Use& use) const;
  const std::string& user_of(const Use& use) const { return checker_.attempt(use.claim).claim.facts.user; }

  Timeline& timeline_;
  Checker& checker_;
  const std::vector<std::unique_ptr<SubmitHost>>& queues_;
  std::deque<Use> uses_;  // by key, from 1
};

}  // namespace allot::faults
