// How the web server learns anything of the pool, and changes it.
#pragma once

#include <functional>
#include <string>

#include "schema/base/result.h"
#include "schema/proto/call.h"
#include "schema/proto/policy.h"

namespace allot::web {

// Given each answer to a call, on the loop, now or later. The last has no `more`. It is safe to call after the server
// is gone, and a call that is never answered times out.
using Reply = std::function<void(const Answer& answer)>;

struct PoolAccess {
  // With an empty `submitter` the negotiator answers. Otherwise it is a ListJobs or an ExplainJob for the submit daemon
  // of that name, and is refused if that is away.
  std::function<void(const std::string& submitter, const Caller& caller, const Call& call, Reply reply)> ask;
  // Makes any call as the user's own tool would. With an empty `submitter`, it goes wherever its jobs are.
  std::function<void(const std::string& submitter, const Caller& caller, Call call, Reply reply)> act;
  std::function<const Policy&()> policy;
  // Keeps a credential in the database, or deletes it if there is no value.
  std::function<void(std::string key, std::optional<std::string> value, std::function<void(const Status&)> done)> store;
};

}  // namespace allot::web
