// Reading what a job wrote, through its submit daemon.
#pragma once

#include "schema/proto/queue_calls.h"
#include "tools/client/client.h"

namespace allot::tools::native {

// The last `lines` lines of the file, as far as they are within its last `most_bytes`.
Result<JobOutput> last_lines(Client& client, JobId job, bool errors, int64_t lines, int64_t most_bytes);

}  // namespace allot::tools::native
