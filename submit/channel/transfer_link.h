// Serves a connection on which a shepherd fetches a job's input or brings its output.
#pragma once

#include <functional>

#include "schema/net/connection.h"
#include "schema/net/event_loop.h"
#include "schema/net/user_work.h"
#include "schema/proto/call.h"
#include "submit/channel/live_attempt.h"

namespace allot::submit {

bool is_transfer_call(const Call& call);

// Takes the connection over, beginning with `first`. It is closed as soon as `still_live` says no, so an attempt that
// has been given up overwrites nothing.
void serve_transfer(net::EventLoop& loop, net::UserWork& work, const net::ConnectionPtr& connection,
                    LiveAttempt attempt, const Call& first, std::function<bool()> still_live);

}  // namespace allot::submit
