// The requests for tokens that running jobs have under way. They are not stored: a tool asks again after a restart.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "schema/proto/tokens.h"

namespace allot::submit {

struct TokenWant {
  CallId call{};
  TakeTokens request;
  WantTokens told;       // as the negotiator last was
  bool granted = false;  // in this session
  WallTime asked{};
};

class TokenWants {
 public:
  // Gives it an id that no other has had.
  TokenWant& add(ClaimId claim, CallId call, TakeTokens request);
  void remove(ClaimId claim, uint64_t id);
  TokenWant* find(ClaimId claim, uint64_t id);
  std::span<TokenWant> of(ClaimId claim);
  // In the order in which they came.
  std::vector<TokenWant*> all();

 private:
  std::map<ClaimId, std::vector<TokenWant>> by_claim_;
  uint64_t last_id_ = 0;
};

}  // namespace allot::submit
