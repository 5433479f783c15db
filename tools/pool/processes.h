// Starting and stopping the long-lived processes of a pool folder. One runs while it holds its state folder's lock.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/base/values.h"
#include "schema/pool/pool_folder.h"
#include "schema/posix/descriptor.h"

namespace allot::tools {

// Waits out one that has been killed and is not quite gone. The id is 0 if it is in another namespace.
Result<std::optional<int>> running_process(const PoolFolder& folder, const std::string& label);

struct StartingProcess {
  std::string label;
  posix::Descriptor report;
  int pid = 0;
};

// Adds --dir and --ready-fd to `words`. What the process prints goes to its log.
Result<StartingProcess> start_process(const PoolFolder& folder, const std::string& label,
                                      std::vector<std::string> words);
// Its error is the process's own.
Status await_start(const PoolFolder& folder, const StartingProcess& process);

// Signals those that run and waits until they are gone. One that outlasts `patience` is killed, with a warning.
// Returns how many were running.
Result<size_t> stop_processes(const PoolFolder& folder, const std::vector<std::string>& labels, int signal,
                              Millis patience);

// Keeps two commands from starting or stopping the same pool at once. Makes the folders.
Result<posix::Descriptor> take_control(const PoolFolder& folder);

}  // namespace allot::tools
