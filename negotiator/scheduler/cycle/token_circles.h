// Running jobs that wait for tokens which only others among them could give back.
#pragma once

#include <vector>

#include "negotiator/scheduler/running/token_requests.h"

namespace allot::negotiator::scheduling {

struct TokenCircle {
  const TokenRequest* closer = nullptr;      // the newest of its requests; null if there is no circle
  const TokenNeed* need = nullptr;           // what that one waits for
  std::vector<const TokenRequest*> holders;  // the others that hold it
};

// Whatever no waiting request pins is taken to come back in time, and so is what a request pins once it could be met.
// The requests that are left can never be. Each must have been judged.
TokenCircle find_circle(const std::list<TokenRequest>& requests);

}  // namespace allot::negotiator::scheduling
