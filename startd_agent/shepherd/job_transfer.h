// The machine's half of file transfer. Both functions block, and make the calling process the job's user.
#pragma once

#include <string>

#include "schema/proto/shepherd.h"
#include "startd_agent/shepherd/subprocess.h"

namespace allot::agent {

// Begins again for as long as a daemon on the way is down. The report's text lists the inputs, for send_output().
SubprocessResult fetch_input(const Order& order, const std::string& scratch);

// Sends what the outcome calls for: everything after an exit, a checkpoint after an eviction if the job wants one, and
// otherwise only the standard streams. It waits for a daemon that is down only if the job ended of itself.
SubprocessResult send_output(const Order& order, const std::string& scratch, const std::string& inputs,
                             const Outcome& outcome);

}  // namespace allot::agent
