// The API's own documents. Those that the tools print too are in schema/json/reports.h.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "negotiator/web/job_search.h"
#include "negotiator/web/pool_totals.h"
#include "schema/proto/limit_history.h"
#include "schema/proto/report.h"

namespace allot::web {

// In quotes, and valid UTF-8 whatever it was.
std::string string_json(std::string_view text);
std::string error_json(std::string_view message);

std::string summary_json(const PoolHealth& health, const PoolTotals& totals, WallTime now);
std::string jobs_json(const JobRows& found);
// Only the slots of `machine`, unless that is empty.
std::string slots_json(const SlotList& list, std::string_view machine);
// For each of the series, a sample wherever a step differs from the one before, and last how things stand `now`.
std::string history_json(const std::vector<std::string>& series, const LimitHistory& history, WallTime now);

}  // namespace allot::web
