// A report as one HTML page, which runs no script and fetches nothing.
#pragma once

#include <string>
#include <string_view>

#include "schema/base/result.h"
#include "tools/cli/table.h"

namespace allot::tools {

// Safe between tags and in a quoted attribute, whoever wrote it.
std::string html_text(std::string_view text);
std::string html_table(const Table& rows);
// The title is text. `style` is CSS to add to the common rules, and `body` is HTML.
std::string html_page(std::string_view title, std::string_view style, std::string_view body);
// Writes as the shell's `>` does: through a link, into a pipe or a device, and with the file's own mode or the umask.
Status save_page(const std::string& path, std::string_view page);

}  // namespace allot::tools
