// The accounts store as a script of commands, and back.
#pragma once

#include <string>
#include <string_view>

#include "schema/base/result.h"
#include "schema/proto/account_calls.h"
#include "schema/proto/policy.h"

namespace allot::tools {

// A script with this line is a whole store, and takes the place of the present one.
inline constexpr std::string_view kWholeStoreLine = "# allot: whole store";

// Everything but the reservations. Equal stores give equal text, which a shell can also run on an empty store.
std::string export_script(const Policy& policy);

// One command to a line, with a shell's quotes, comments and backslashes. Errors and edits name `file` and the line.
Result<EditAccounts> parse_script(std::string_view text, std::string_view file);
Result<EditAccounts> read_script(const std::string& path);

}  // namespace allot::tools
