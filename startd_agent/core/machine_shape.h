// What an agent advertises, from the configuration and the hardware.
#pragma once

#include <string>

#include "schema/proto/machine.h"
#include "schema/proto/settings.h"
#include "startd_agent/core/hardware.h"

namespace allot::agent {

// A NodeName= record is believed whatever the hardware. Without one, NUM_CPUS and the like count, then the hardware.
Machine shape_machine(const std::string& name, const Settings& settings, const Hardware& hardware);

// Narrows the machine's START to one user's jobs.
void admit_only(Machine& machine, const std::string& user);

// Leaves out what the pool says of its own machines' GPUs and fixed slots, which a pilot was not given.
void leave_to_pilot(MachineShape& pool);

// The pool's settings, with whatever an agent's own configuration says of its machine, hooks and enforcement.
Settings with_own_settings(Settings pool, const Settings& own, const std::string& name);

}  // namespace allot::agent
