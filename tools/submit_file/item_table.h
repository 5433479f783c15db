// The table of `queue from table`, as a spreadsheet saves it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace allot::tools {

struct ItemTable {
  std::vector<std::string> names;
  std::vector<std::vector<std::string>> rows;  // each has a cell for each name
  std::vector<std::string> warnings;
};

// A comma, or else a semicolon, or else a tab, by the first line. Absent if that has several words and only spaces
// part them.
std::optional<char> table_separator(std::string_view text);

// The first row gives the names, unless they are given. A cell in double quotes may hold separators, line ends and "".
// Rows with no text are passed over, and so are columns whose names no macro could have.
Result<ItemTable> read_item_table(std::string_view text, char separator, std::vector<std::string> names);

}  // namespace allot::tools
