#include "tools/cli/table.h"

#include <algorithm>

#include "schema/base/text.h"

namespace allot::tools {
namespace {

// UTF-8 continuation bytes take no column.
size_t width_of(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; });
}

std::vector<size_t> column_widths(const Table& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  return widths;
}

std::string padded_cell(const std::vector<std::string>& row, size_t column, size_t width) {
  const std::string cell = column < row.size() ? printable(row[column]) : "";
  return cell + std::string(width - std::min(width, width_of(cell)), ' ');
}

}  // namespace

std::string plain_table(const Table& rows) {
  const std::vector<size_t> widths = column_widths(rows);
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += padded_cell(row, i, widths[i] + 2);
    text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string boxed_table(const Table& rows) {
  const std::vector<size_t> widths = column_widths(rows);
  std::string rule;
  for (const size_t width : widths) rule += "+" + std::string(width + 2, '-');
  rule += "+\n";
  std::string text = rule;
  for (const auto& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) text += "| " + padded_cell(row, i, widths[i] + 1);
    text += "|\n";
    if (&row == &rows.front() || &row == &rows.back()) text += rule;
  }
  return text;
}

}  // namespace allot::tools
