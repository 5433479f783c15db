// Choosing whom to preempt: the lowest tier first, then the fewest, then the most recently started.
#pragma once

#include <optional>
#include <vector>

#include "negotiator/scheduler/running/machine_limits.h"

namespace allot::negotiator::scheduling {

// Something that a job lacks even once the claims that are stopping have gone.
struct Shortage {
  const SlotState* slot = nullptr;
  size_t column = 0;
  const Counter* counter = nullptr;
  const ReservedAmount* reserved = nullptr;
  std::optional<MachineLimit> on_machine;
  int64_t amount = 0;
  bool worth_a_victim = true;  // a cap is not, and a token only where the admin says so
};

// What gives a job the right to preempt another.
enum class Ground { rank, resource_pool, share, reserve };

// Of a resource pool's cores, or a share's seats. A victim may be taken only while some of it is left.
struct Loan {
  const void* borrower = nullptr;
  int64_t borrowed = 0;
  int64_t victims_part = 0;
};

struct Victim {
  RunningClaim* running = nullptr;
  int64_t tier = 0;
  Ground ground = Ground::rank;
  Loan loan;
};

// The lowest tier first, and then the most recently started. It drops those that are listed twice.
void put_cheapest_first(std::vector<Victim>& possible);

// Victims whose ends cover every shortage, each of them needed for one that is worth a victim. The search for the
// fewest is exact up to a bound on its steps, and greedy past it.
std::optional<std::vector<Victim>> choose_victims(const std::vector<Shortage>& shortages, std::vector<Victim> possible);

}  // namespace allot::negotiator::scheduling
