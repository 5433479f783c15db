// What a report on the past of limits needs beside the database.
#pragma once

#include <vector>

#include "negotiator/core/history/record_clock.h"

namespace allot::negotiator::history {

// With it, a report is up to date though it waits for no write, and whether or not the disk takes any.
struct UnwrittenHistory {
  RecordClock clock;
  std::vector<LimitChangeBatch> batches;  // some may be on disk by the time that the report is made
};

}  // namespace allot::negotiator::history
