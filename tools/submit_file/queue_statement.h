// The `queue` statement: how many jobs, and for which items.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace allot::tools {

// Python's [start:stop:step].
struct Slice {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
};

// queue [COUNT] [VARIABLES] [in|from|matching [files|dirs|table] [SLICE] ITEMS]
struct QueueStatement {
  enum class Form { count, in, from, matching };

  Form form = Form::count;
  int64_t count = 1;  // for each item
  std::vector<std::string> variables;
  bool only_files = false;
  bool only_folders = false;
  bool has_heading = false;  // `from table`: the first line names the variables
  Slice slice;
  std::vector<std::string> lines;     // the items or patterns that it gives itself
  std::string source;                 // the file, "-" or "COMMAND |" that a `from` reads
  std::vector<std::string> warnings;  // about its items

  bool reads_files() const { return form == Form::matching || !source.empty(); }
};

struct QueueItem {
  int64_t index = 0;  // before slicing
  std::string text;
  std::vector<std::string> cells;  // of a table, in place of the text: one for each variable
};

// What follows the word `queue`, if that is what the line starts with.
std::optional<std::string_view> queue_arguments(std::string_view line);

// `text` has had its macros expanded. `next_line` is asked for the rest of a list that an open parenthesis starts.
Result<QueueStatement> parse_queue_statement(std::string_view text,
                                             const std::function<std::optional<std::string>()>& next_line);

// Reads files, runs the command or expands the patterns, and fills in the variables where the statement names none. A
// bare count has one empty item.
Result<std::vector<QueueItem>> load_queue_items(QueueStatement& statement);

// One value for each variable. Commas or white space part them, and the last takes the rest.
std::vector<std::string_view> split_queue_item(std::string_view item, size_t variables);

}  // namespace allot::tools
