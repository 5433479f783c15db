// A table is refused, or each of its rows has a cell for each name.
#include "tools/submit_file/item_table.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace allot;
  const std::string_view text(data, size);
  const auto table = tools::read_item_table(text, tools::table_separator(text).value_or(','), {});
  if (!table) return 0;
  for (const auto& row : table->rows) ALLOT_INVARIANT(row.size() == table->names.size());
  return 0;
}
