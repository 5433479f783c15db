// Pieces of text that several commands print.
#pragma once

#include <string>
#include <string_view>

#include "schema/base/values.h"
#include "tools/cli/table.h"

namespace allot::tools::native {

// "1 job" or "3 jobs".
std::string counted(int64_t count, std::string_view noun);
// At most `width` characters, ending in "..." if some were left off.
std::string shortened(const std::string& text, size_t width);
// "14:02:11" on the same day as `now`, and otherwise "2027-03-01 14:02".
std::string brief_date(WallTime time, WallTime now);
// An amount in the unit that suits its resource: "4", "16G", "02:00:00".
std::string resource_figure(std::string_view resource, Amount amount);
// Less the columns that have only a heading.
Table without_empty_columns(Table rows);
// The same, as a plain_table().
std::string compact_table(Table rows);

}  // namespace allot::tools::native
