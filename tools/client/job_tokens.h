// Taking and giving back a running job's tokens, through any restart of the daemons in between.
#pragma once

#include <optional>

#include "schema/proto/queue_calls.h"
#include "schema/proto/tokens.h"
#include "tools/client/client.h"

namespace allot::tools {

// For a call that may have to be repeated.
uint64_t fresh_token_key();

// These try again for as long as that may help, or until `patience` has passed, and then once more without waiting.
Status take_tokens(TakeTokens request, std::optional<Seconds> patience);
Result<Acted> give_tokens_back(const ActOnJobs& request, std::optional<Seconds> patience);

// The call that ends the loan with this key, whether or not it was ever made.
ActOnJobs end_of_loan(JobId job, uint64_t key, int exit_code = 0);

}  // namespace allot::tools
