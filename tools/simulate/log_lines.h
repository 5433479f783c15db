// Reads a log, plain or gzipped, line by line.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "schema/base/result.h"

namespace allot::tools {

// Lines come without their ends or a byte-order mark, and blank ones are skipped. An error gets "FILE:LINE: " before
// it.
Status for_each_log_line(const std::string& path,
                         const std::function<Status(std::string_view line, int64_t number)>& visit);

}  // namespace allot::tools
