// How the web server learns anything of the pool.
#pragma once

#include <functional>
#include <string>

#include "schema/proto/call.h"

namespace allot::web {

// Given each answer to a call, on the loop, now or later. The last has no `more`. It is safe to call after the server
// is gone, and a call that is never answered times out.
using Reply = std::function<void(const Answer& answer)>;

// Answers a call as for a user with no rights. With an empty `submitter` it is the negotiator's own: GetHealth,
// ListLimits, GetLimitHistory, ListMachines, ListSlots, ListPoolJobs, ListShares or ListResourcePools. Otherwise it is
// a ListJobs or an ExplainJob for the submit daemon of that name, and is refused if that is away.
using Ask = std::function<void(const std::string& submitter, Call call, Reply reply)>;

}  // namespace allot::web
