// What the OpenPMIx library needs of a launcher. The library serves one step in a process, on a thread of its own.
#pragma once

#include <string>
#include <vector>

#include "startd_agent/shepherd/pmi/pmi_process.h"

namespace allot::agent {

// Describes the step to the library. `process` must last until stop_pmix_host().
Status start_pmix_host(PmiProcess& process);
// Those by which a task of this machine finds the library's server, as NAME=value.
Result<std::vector<std::string>> pmix_variables(int task);
void stop_pmix_host();

}  // namespace allot::agent
