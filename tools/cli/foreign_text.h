// Text that another user may have written, on its way to standard output or error.
#pragma once

#include <string>
#include <string_view>

namespace allot::tools {

// As printable(), but lines and tabs stay. A pipe needs it as a terminal does, since most pipes end at one.
std::string printable_lines(std::string_view text);

// A value that is printed by itself, as by -af. A script gets its lines and tabs; a terminal shows it on one line.
std::string printable_value(std::string_view text);

}  // namespace allot::tools
