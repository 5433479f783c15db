// The commands of the submit language, as rows.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/submit_file/job_draft.h"

namespace allot::tools {

// By any of its names, in any letter case. Null if there is none. Rows compare in the order in which they apply.
const Keyword* find_keyword(std::string_view name);

// Every name of every row.
std::vector<std::string> keyword_names();

}  // namespace allot::tools
