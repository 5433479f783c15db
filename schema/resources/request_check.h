// The bounds of a request that the negotiator can count, and that every message which repeats it can carry. A submit
// daemon admits no other, and the negotiator passes over any other that it is sent.
#pragma once

#include "schema/base/result.h"
#include "schema/proto/blocker.h"
#include "schema/proto/request.h"

namespace allot {

// Whether a claim may be charged this much.
bool is_countable(Amount amount);
// An error is worded for the job's owner.
Status check_request(const Request& request);

// Each set of tokens that would do, in the order in which they are tried. They point into the request.
std::vector<const Tres*> token_choices(const Request& request);
// Why a job that failed the check waits.
Blocker request_blocker(const Error& failure);

}  // namespace allot
