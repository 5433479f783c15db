// What a peer's message must satisfy before the scheduler sees it. One that does not ends its session.
// The requests in it are a user's, and are not judged here: see schema/resources/request_check.h.
#pragma once

#include "schema/proto/agent_link.h"
#include "schema/proto/submitter_link.h"

namespace allot::negotiator {

bool is_well_formed(const Demand& demand);
bool is_well_formed(const FromSubmitter& message);
bool is_well_formed(const FromAgent& message);

}  // namespace allot::negotiator
