// Each case prints its rows. `scale` is 1 for the sizes that docs/performance.md names.
#pragma once

namespace allot::bench {

void jobs_through_the_queue(double scale);
void full_pools(double scale);
void starts_during_forecasts(double scale);
void jobs_that_all_differ(double scale);

}  // namespace allot::bench
