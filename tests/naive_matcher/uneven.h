// Where an uneven job fits, found by trying every set of machines.
#pragma once

#include <set>
#include <vector>

#include "schema/proto/machine.h"
#include "schema/proto/request.h"

namespace allot::naive {

// What the job takes of a machine that has so many of its units.
Tres uneven_share(const Request& request, int64_t units);

// Whether the job may take just these of `machines`, which are in the order of the configuration, whatever their room.
bool may_go_together(const Request& request, const std::vector<Machine>& machines, const std::set<size_t>& chosen);

// Each number of machines on which it fits. The capacity of a machine's one slot is its room.
std::set<size_t> numbers_of_machines(const Request& request, const std::vector<Machine>& machines);

}  // namespace allot::naive
