// The lines of `allot report limits`, and their forms as text.
#pragma once

#include <string>
#include <vector>

#include "schema/proto/limit_history.h"
#include "tools/cli/table.h"

namespace allot::tools::native {

enum class SplitBy { nothing, user, account };

struct LimitReportLine {
  LimitId id;
  std::string party;  // the user or account, if the report is split
  LimitSums sums;     // its use, waiting and peak are the party's, and the rest is the whole limit's
};

struct LimitReport {
  WallTime from{};
  WallTime until{};
  SplitBy split = SplitBy::nothing;
  std::vector<LimitReportLine> lines;
  std::vector<std::string> notes;  // sentences on what the figures leave out or estimate
};

// Drops the limits that had no maximum, use or waiting in the period. One that was `named` keeps a line.
void drop_idle_limits(LimitHistory& history, bool named);
LimitReport make_limit_report(const LimitHistory& history, WallTime asked_from, SplitBy split);

// "From A to B."
std::string period_in_words(const LimitReport& report);
// For a reader: lengths have units, and a column that is empty is left out.
Table limit_report_table(const LimitReport& report);
std::string limit_report_text(const LimitReport& report);
std::string limit_report_json(const LimitReport& report);
std::string limit_report_csv(const LimitReport& report);

}  // namespace allot::tools::native
