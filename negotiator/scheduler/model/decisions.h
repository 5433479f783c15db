// What a cycle decides.
#pragma once

#include <string>
#include <vector>

#include "schema/proto/blocker.h"
#include "schema/proto/call.h"
#include "schema/proto/claim.h"

namespace allot::negotiator {

struct GroupKey {
  std::string submitter;
  GroupId group{};
  auto operator<=>(const GroupKey&) const = default;
};

struct Grant {
  GroupKey group;
  Claim claim;  // charged already, and one has been taken off the group's count
  AdText slot;  // if the request wants it
};

struct ChangedReason {
  GroupKey group;
  Blocker blocker;
};

// The answer to a running job's request for tokens. Unless it is refused, the claim is charged them already.
struct TokenVerdict {
  ClaimId claim{};
  uint64_t id = 0;
  Tres tokens;
  std::optional<Refusal> refusal;
};

// What a running job's request for tokens now waits for. Absent once it waits no longer.
struct TokenWait {
  ClaimId claim{};
  uint64_t id = 0;
  std::optional<Blocker> blocker;
};

struct Decisions {
  std::vector<Grant> grants;
  std::vector<StopClaim> victims;  // each is named once, and stays charged until it is released
  std::vector<ChangedReason> reasons;
  std::vector<TokenVerdict> tokens;
  std::vector<TokenWait> token_waits;  // only those that have changed
  bool unfinished = false;             // the turn ran out: cycle again soon
};

}  // namespace allot::negotiator
