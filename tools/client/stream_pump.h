// Passes a tool's input, output and signals to and from the tasks that it waits for.
#pragma once

#include <functional>

#include "schema/base/result.h"
#include "schema/proto/step.h"

namespace allot::tools {

struct PumpOptions {
  bool terminal = false;
  bool reads_input = true;
  // For SIGINT, SIGTERM, SIGHUP and a closed output. The tasks are cancelled as well. A second SIGINT kills them,
  // or ends the tool if they cannot be reached.
  std::function<void(int signal)> on_interrupt;
};

// Opens the stream to the job's first machine, and to each other one that a step is placed on. Returns how the tasks
// ended. It waits for daemons that are away for as long as it takes, and fails only if the job is no longer there.
Result<Outcome> pump_streams(const OpenStream& first, const PumpOptions& options);

}  // namespace allot::tools
