// One screen of `allot top`.
#pragma once

#include <string>

#include "schema/proto/pool_calls.h"
#include "schema/proto/report.h"

namespace allot::tools::native {

struct PoolView {
  PoolHealth health;
  LimitList limits;
  MachineList machines;
  PoolJobs jobs;
  ResourcePoolList pools;
};

// At most `height` lines of at most `width` characters. What has jobs waiting on it comes first in each table.
std::string top_screen(PoolView view, WallTime now, size_t width, size_t height);

}  // namespace allot::tools::native
