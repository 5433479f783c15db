// Rows of text, laid out in columns for a terminal.
#pragma once

#include <string>
#include <vector>

namespace allot::tools {

// The first row is the heading. Control characters in a cell are replaced.
using Table = std::vector<std::vector<std::string>>;

// Columns two spaces apart.
std::string plain_table(const Table& rows);
// Columns between | bars, with +---+ rules.
std::string boxed_table(const Table& rows);

}  // namespace allot::tools
