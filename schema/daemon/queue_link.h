// Links to a submit daemon, on which another daemon makes a user's calls.
#pragma once

#include <functional>
#include <string>

#include "schema/daemon/daemon.h"
#include "schema/proto/queues.h"

namespace allot {

// The uid of a caller whom the machine does not know, and who therefore owns no job.
inline constexpr uint32_t kUnknownUid = UINT32_MAX;

// Dials once, and checks who answers. The link is started, with handlers that do nothing. An error has the cause
// queue_away.
void dial_queue(Daemon& daemon, const std::string& name, const std::string& address, Daemon::OnDialled done);

// The same, but the link is then a tool's connection of the user who has the caller's name there.
void act_for(Daemon& daemon, const QueueEntry& queue, Caller caller, Daemon::OnDialled done);

// Makes one call for a user, and hangs up after the last answer. There is always a last one: it has no `more`.
void call_for(Daemon& daemon, const QueueEntry& queue, Caller caller, Call call,
              std::function<void(const Answer&)> on_answer);

Error lost_queue(const std::string& name, const Error& why);

}  // namespace allot
