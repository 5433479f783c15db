// The pool's limits and machines as tables, for `allot limits`, `status` and `top`.
#pragma once

#include <string>

#include "schema/proto/pool_calls.h"
#include "schema/proto/report.h"

namespace allot::tools::native {

std::string limit_table(const LimitList& list);
std::string machine_table(const MachineList& list);

// "bob (1.0, 1.1), alice (2.0)", with only the first few of each.
std::string holders_in_words(const std::vector<Holder>& holders);
// Each is a sentence about something that an admin should know.
std::vector<std::string> pool_problems(const PoolHealth& health);

}  // namespace allot::tools::native
