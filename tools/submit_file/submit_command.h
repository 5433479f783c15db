// Queueing a submit file from a command line, for both condor_submit and `allot submit FILE`.
#pragma once

#include <string>
#include <vector>

#include "schema/proto/queue_calls.h"
#include "tools/cli/command.h"

namespace allot::tools {

// condor_submit's flags, for Syntax::condor. `allot submit` adds them after its own rows.
std::vector<Option> submit_file_options();

// Reads the file that the operands name (stdin if none, or "-"), with their KEY=VALUE words and the flags above. Queues
// its jobs, prints what condor_submit prints, and returns the exit code. `overrides` are attributes that every job gets
// whatever the file says: the native options.
Result<int> run_submit_file(const Arguments& arguments, const AdText& overrides = {});

}  // namespace allot::tools
