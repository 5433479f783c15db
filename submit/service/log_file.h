// Appends entries to job event logs.
#pragma once

#include <string>
#include <vector>

#include "schema/proto/queue_records.h"

namespace allot::submit {

// The events are all of one user, with whose rights it works. It blocks on that user's file system, and returns what
// went wrong. With `recovered`, entries that are near the end of their log already are not written again.
std::vector<std::string> append_to_logs(const std::vector<LogEvent>& events, bool recovered);

}  // namespace allot::submit
