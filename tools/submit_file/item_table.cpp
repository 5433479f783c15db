#include "tools/submit_file/item_table.h"

#include <algorithm>
#include <set>
#include <utility>

#include "config/language/macro_functions.h"
#include "schema/base/text.h"

namespace allot::tools {
namespace {

constexpr size_t kMostTableCells = 30'000'000;

struct TableRow {
  int64_t line = 0;
  std::vector<std::string> cells;
  size_t blanks = 0;  // empty cells after those
};

class RowReader {
 public:
  RowReader(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  // With no cells at the end of the text.
  Result<TableRow> next() {
    while (!rest_.empty()) {
      TableRow row{line_};
      do {
        ALLOT_ASSIGN(row.cells.emplace_back(), take_cell());
      } while (take(separator_));
      if (take('\n')) ++line_;
      while (!row.cells.empty() && row.cells.back().empty()) {
        row.cells.pop_back();
        ++row.blanks;
      }
      if (!row.cells.empty()) return row;
    }
    return TableRow{};
  }

 private:
  bool take(char wanted) {
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view take_until(size_t end) {
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  Result<std::string> take_cell() {
    const std::string ends = {separator_, '\n'};
    take_until(rest_.find_first_not_of(' '));
    if (!take('"')) return std::string(trim(take_until(rest_.find_first_of(ends))));
    std::string cell;
    do {
      cell += take_until(rest_.find('"'));
      if (!take('"')) return fail("line {}: a double quote is never closed", line_);
      cell += '"';
    } while (take('"'));
    cell.pop_back();
    line_ += std::count(cell.begin(), cell.end(), '\n');
    if (trim(take_until(rest_.find_first_of(ends))).empty()) return cell;
    return fail("line {}: text follows a cell's closing quote; within quotes, write \"\" for one", line_);
  }

  std::string_view rest_;
  char separator_;
  int64_t line_ = 1;
};

// The places of the names that a macro can have.
Result<std::vector<size_t>> usable_columns(const std::vector<std::string>& names, ItemTable& table) {
  std::vector<size_t> columns;
  std::set<std::string, ILess> seen;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) continue;
    if (!config::is_macro_name(names[i])) {
      table.warnings.push_back(fmt::format("the column '{}' cannot be used, as a name has only letters, digits and _",
                                           printable(names[i].substr(0, 80))));
      continue;
    }
    if (!seen.insert(names[i]).second) return fail("two columns are named {}", names[i]);
    columns.push_back(i);
    table.names.push_back(names[i]);
  }
  if (columns.empty() && !names.empty())
    return fail("the first line must name the columns, with letters, digits and _");
  return columns;
}

}  // namespace

std::optional<char> table_separator(std::string_view text) {
  text = trim(text);
  const std::string_view first = trim(text.substr(0, text.find('\n')));
  if (text.find('\x1f') != std::string_view::npos) return std::nullopt;
  for (const char separator : {',', ';', '\t'}) {
    if (first.find(separator) != std::string_view::npos) return separator;
  }
  return first.find(' ') == std::string_view::npos ? std::optional(',') : std::nullopt;
}

Result<ItemTable> read_item_table(std::string_view text, char separator, std::vector<std::string> names) {
  RowReader reader(text, separator);
  if (names.empty()) {
    ALLOT_ASSIGN(TableRow heading, reader.next());
    names = std::move(heading.cells);
  }
  ItemTable table;
  ALLOT_ASSIGN(const std::vector<size_t> columns, usable_columns(names, table));
  bool uneven = false;
  for (size_t cells = 0; cells <= kMostTableCells; cells += names.size()) {
    ALLOT_ASSIGN(TableRow row, reader.next());
    if (row.cells.empty()) return table;
    const bool more = row.cells.size() > names.size();
    if ((more || row.cells.size() + row.blanks < names.size()) && !std::exchange(uneven, true)) {
      table.warnings.push_back(fmt::format("line {} has {} cells for {} columns, so {}", row.line,
                                           row.cells.size() + row.blanks, names.size(),
                                           more ? "the last takes the rest" : "the others are empty"));
    }
    for (size_t i = names.size(); i < row.cells.size(); ++i) row.cells[names.size() - 1] += separator + row.cells[i];
    row.cells.resize(names.size());
    std::vector<std::string>& kept = table.rows.emplace_back();
    for (const size_t column : columns) kept.push_back(std::move(row.cells[column]));
  }
  return fail("a table has at most {} cells", kMostTableCells);
}

}  // namespace allot::tools
