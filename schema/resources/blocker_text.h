// A blocker in words.
#pragma once

#include <string>
#include <string_view>

#include "schema/proto/blocker.h"

namespace allot {

// One sentence with the figures and no full stop: "limit matlab: needs 1, and 2 of 2 are in use".
std::string describe(const Blocker& blocker);

// LastRejMatchReason: describe(), but for a token HTCondor's "concurrency limit reached".
std::string rejection_reason(const Blocker& blocker);

// An amount of a resource as people say it: "2 CPUs", "1.5 GiB of memory", "1 a100 GPU", "3 jobs", "2:00:00".
std::string describe_amount(std::string_view resource, Amount amount);

// The reason of a job that waits for the negotiator itself.
Blocker pool_blocker(std::string why);

}  // namespace allot
