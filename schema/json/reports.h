// The scheduler's reports in JSON, which the tools print and the web API serves. negotiator/web/assets/openapi.json
// describes each. Memory is in MiB and dates are Unix seconds.
#pragma once

#include <string>

#include "schema/proto/pool_calls.h"
#include "schema/proto/report.h"

namespace allot {

std::string to_json(const LimitList& list);
std::string to_json(const Explanation& explanation, JobId job);
std::string to_json(const MachineList& list);
std::string to_json(const ShareList& list);
std::string to_json(const ResourcePoolList& list);

// idle, busy, full, draining, drained or silent.
std::string_view machine_state(const MachineStatus& status);

// What a job could still be granted under a limit.
Amount free_under(const LimitUse& use);

}  // namespace allot
