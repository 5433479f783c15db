// `allot report limits` as a page: its table, and for each limit plots over time, by hour and by weekday.
#pragma once

#include <string>

#include "tools/native/report/limit_report.h"

namespace allot::tools::native {

// Asks for the hours of the report's busiest limits, in local time, over the last year of its period at most.
GetLimitHistory hours_to_plot(const LimitHistory& history);
// `hours` is the answer to that.
std::string limit_report_html(const LimitReport& report, const LimitHistory& history, const LimitHistory& hours);

}  // namespace allot::tools::native
