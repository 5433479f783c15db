// Whether the pool has the machines and resources that its reservations keep.
#pragma once

#include <string>
#include <vector>

#include "config/accounts/editor.h"

namespace allot::config {

struct KnownMachine {
  std::string name;
  std::vector<std::string> features;
  Tres capacity;
};

// Those that are configured or have joined, in order of name. With a partition, only its own.
std::vector<KnownMachine> known_machines(const Editor& editor, const std::string& partition = {});

// Whether two reservations hold at the same time, with neither allowed to overlap.
bool compete(const Reservation& a, const Reservation& b, WallTime now);

// Refuses `reservation` if it, or one that it competes with, would lack what it keeps.
Status check_room(const Editor& editor, const Reservation& reservation);

}  // namespace allot::config
