#include "tools/cli/foreign_text.h"

#include <unistd.h>

#include "schema/base/text.h"

namespace allot::tools {

std::string printable_lines(std::string_view text) {
  std::string shown;
  for (size_t end = 0; (end = text.find_first_of("\n\t")) != std::string_view::npos; text.remove_prefix(end + 1))
    shown.append(printable(text.substr(0, end))) += text[end];
  return shown + printable(text);
}

std::string printable_value(std::string_view text) {
  static const bool to_terminal = isatty(STDOUT_FILENO) != 0;
  return to_terminal ? printable(text) : printable_lines(text);
}

}  // namespace allot::tools
