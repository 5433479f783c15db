#include "tools/slurm/control/records.h"

#include "schema/base/text.h"
#include "tools/slurm/layout.h"

namespace allot::tools::slurm {

void print_record(const ShowRequest& request, const Record& record, RecordStyle style) {
  const std::string between = request.one_line ? " " : "\n" + std::string(style.indent, ' ');
  std::string text;
  for (const std::string& line : record) text += (text.empty() ? "" : between) + printable(line);
  write_out(text + (style.blank_line && !request.one_line ? "\n\n" : "\n"));
}

}  // namespace allot::tools::slurm
