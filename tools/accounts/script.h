// The accounts store as a script of commands, and back.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/account_calls.h"
#include "schema/proto/policy.h"

namespace allot::tools {

// A script with this line is a whole store, and takes the place of the present one.
inline constexpr std::string_view kWholeStoreLine = "# allot: whole store";

// Everything but the reservations. Equal stores give equal text, which a shell can also run on an empty store.
std::string export_script(const Policy& policy);

// One command to a line, with a shell's quotes, comments and backslashes. Errors and edits name `file` and the line.
// A line that does not begin with a program's name is in the dialect `bare`.
Result<EditAccounts> parse_script(std::string_view text, std::string_view file, Dialect bare = Dialect::crane);
Result<EditAccounts> read_script(const std::string& path);

// The lines of a file, whichever line ends it has, without a byte-order mark.
Result<std::vector<std::string_view>> script_lines(std::string_view text, std::string_view file);
// Adds the words of one line. True if it ends in a backslash, and so goes on. Where a shell could also read the line,
// what only a shell can do is refused.
Result<bool> split_script_line(std::string_view line, std::vector<std::string>& words, bool for_shell);

}  // namespace allot::tools
