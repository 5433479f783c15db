// All that a job must fit under, in one form: a machine's resources, caps, tokens, and what is left beside a
// reservation or a reserve.
#pragma once

#include <optional>

#include "tests/naive_matcher/pool.h"

namespace allot::naive {

struct Limit {
  enum class Kind { machine, cap, token, set_aside };

  Kind kind = Kind::machine;
  std::string name;
  int64_t wanted = 0;
  int64_t maximum = 0;
  bool worth_a_victim = true;
  std::map<const Job*, int64_t> holders;
  WallTime ends = kNever;  // as its reservation does

  int64_t room() const;
  bool is_short() const { return wanted > 0 && wanted > room(); }
};
using Limits = std::vector<Limit>;

Limits machine_limits(const Pool& pool, const Placement& placement);
Limits rule_limits(const Pool& pool, const Way& way);
// For a job that starts at `start`.
Limits set_aside_limits(const Pool& pool, const Placement& placement, WallTime now, WallTime start);
Limits all_limits(const Pool& pool, const Placement& placement, WallTime now);

// Whether the machine is open, and the job's partition, features and reservation let it run there now.
bool may_use(const Pool& pool, const Group& group, const Node& node, WallTime now);
// The end of a reservation of the whole machine that the job would run into.
std::optional<WallTime> reserved_until(const Pool& pool, const Placement& placement, WallTime start);
// Whether it breaks a rule alone, would overfill its own reservation, or wants more than is ever left beside another.
bool is_ruled_out(const Pool& pool, const Placement& placement, WallTime now);
// Whether a cap stops it now, or with `by_tokens` a cap or a token.
bool is_stopped(const Pool& pool, const Way& way, bool by_tokens);

// Whether the job can be preempted, and holds some of what a reserve keeps for the group's jobs.
bool uses_reserve_of(const Pool& pool, const Group& group, const Job& job);

}  // namespace allot::naive
