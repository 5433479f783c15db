// The requests of running jobs for more tokens, in the order in which they came, and the room that is kept for them.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <vector>

#include "negotiator/scheduler/machines/reservations.h"
#include "negotiator/scheduler/waiting/shares.h"
#include "negotiator/scheduler/waiting/wait_lists.h"
#include "schema/proto/tokens.h"
#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {

// One limit that more tokens would count toward: a counter, a side of a reserved amount, or a bound on the job alone.
struct TokenNeed {
  config::Rule rule;  // of a reserved amount, it has only the resource
  Counter* counter = nullptr;
  ReservedAmount* reserved = nullptr;
  bool inside = false;  // the job is one of those that it is reserved for
  int64_t amount = 0;   // for a bound, all that the job would then hold
  // The most that jobs can hold of it once all have given back what they hold. Absent if no job's wait can fill it.
  std::optional<int64_t> capacity;
  JobSpan span;  // these two are the job's, for a reserved amount
  WallTime started;

  // What is kept of the limit for waiting requests. It also tells one limit from another. Null for a bound.
  Total* kept() const;
  int64_t room() const;
  bool is_met() const { return amount <= room(); }
  // Whether other jobs, by giving back what they hold, can make room for it.
  bool is_worth_keeping() const;
  Gate gate() const { return {counter, amount, rule.maximum.value_or(kLargestAmount).ticks, &rule}; }
};

struct TokenRequest {
  WantTokens asked;
  // The rest is derived from the rules and from the claim's charges, which are null until it has been.
  ChargesPtr basis;
  std::vector<TokenNeed> needs;
  std::vector<std::vector<TokenNeed>> pins;  // for each of asked.pinned
  SharePlace share;                          // in the first of its tokens that is divided among accounts
  std::optional<const Total*> waits_at;      // the kept() of the need that it was last said to wait for
};

class TokenRequests {
 public:
  explicit TokenRequests(WaitLists& wait_lists) : wait_lists_(wait_lists) {}

  void add(WantTokens asked);
  void remove(ClaimId claim, uint64_t id);
  std::list<TokenRequest>& all() { return requests_; }
  const std::list<TokenRequest>& all() const { return requests_; }

  void note_wait(TokenWait wait) { changed_waits_.push_back(std::move(wait)); }
  std::vector<TokenWait> take_changed_waits() { return std::exchange(changed_waits_, {}); }

  // Between these two, keep() says afresh what no job may start with. Jobs that waited for what is no longer kept are
  // then woken.
  void begin_keeping();
  void keep(const TokenNeed& need, int64_t amount);
  void end_keeping();
  bool is_idle() const { return requests_.empty() && kept_.empty(); }

  // Has every request judged again, as when a maximum has changed.
  void outdate();
  // The same, before the counters or the reserved amounts go. It keeps nothing, and wakes nobody.
  void clear_derived();

 private:
  struct Kept {
    Counter* counter = nullptr;
    ReservedAmount* reserved = nullptr;
    Total* amount = nullptr;
    Total before = 0;
  };

  WaitLists& wait_lists_;
  std::list<TokenRequest> requests_;
  std::map<std::pair<ClaimId, uint64_t>, std::list<TokenRequest>::iterator> by_id_;
  std::vector<Kept> kept_;
  std::vector<TokenWait> changed_waits_;
};

}  // namespace allot::negotiator::scheduling
