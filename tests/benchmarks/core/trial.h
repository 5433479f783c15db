// One workload on the scheduler, timed: first filling the empty pool, and then job after job on a simulated clock.
#pragma once

#include "tests/benchmarks/core/workload.h"

namespace allot::benchmark {

// Times are in microseconds.
struct Figures {
  int64_t grants_to_fill = 0;
  double each_grant_filling = 0;
  // From a job's end, with its usage record, to the next grant.
  double median = 0;
  double percentile_99 = 0;
  double slowest = 0;
  double each_end = 0;  // the mean
  double naive_cycle = 0;
};

Figures run_trial(const Scale& scale, int64_t ends, bool with_naive_matcher);

}  // namespace allot::benchmark
