// Slurm's three ways to choose columns, and the lines that they give. A command's fields are rows of a table.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/cli/command.h"

namespace allot::tools::slurm {

struct FieldLabel {
  std::string_view name;     // other spellings follow a '|'
  char letter = 0;           // in a % format
  std::string_view heading;  // empty: the name as it is spelt
  int width = 10;            // in a ruled table; below zero, the text stands at the left
  bool in_all = true;        // programs count on the columns that Slurm 22.05 gave for %all
};

template <class Row>
struct Field {
  FieldLabel label;
  std::string (*text)(const Row&) = nullptr;
  int64_t (*order)(const Row&) = nullptr;  // without it, rows sort by their text, and numbers within that by value
  bool per_task = false;                   // it differs among the tasks of an array that are otherwise alike
};

template <class Row>
std::vector<FieldLabel> labels_of(const std::vector<Field<Row>>& fields) {
  std::vector<FieldLabel> labels;
  labels.reserve(fields.size());
  for (const Field<Row>& field : fields) labels.push_back(field.label);
  return labels;
}

struct Column {
  size_t field = 0;
  std::string heading;
  size_t width = 0;  // 0 is as wide as the text
  bool right = false;
  std::string suffix;
};

struct Layout {
  std::string prefix;
  std::vector<Column> columns;
  bool ruled = false;  // a line of dashes follows the heading, and text that is cut ends in '+'

  void append_cell(std::string& line, const Column& column, std::string_view text) const;
  std::string heading() const;

  template <class Row>
  std::string line(const std::vector<Field<Row>>& fields, const Row& row) const {
    std::string text = prefix;
    for (const Column& column : columns) append_cell(text, column, fields[column.field].text(row));
    return text += '\n';
  }
};

// squeue -o: "%.18i %9P|%j".
Result<Layout> percent_layout(std::string_view format, const std::vector<FieldLabel>& labels);
// squeue -O: "JobID:.18,Name:|".
Result<Layout> named_layout(std::string_view format, const std::vector<FieldLabel>& labels);
// sacct -o: "JobID,State%-20". It reads the options "parsable", "parsable2" and "delimiter".
Result<Layout> ruled_layout(std::string_view format, const std::vector<FieldLabel>& labels, const Arguments& arguments);

// `options`, followed by --noheader, --parsable and --parsable2.
std::vector<Option> with_ruled_options(std::vector<Option> options);
// The names of the fields, four to a line.
std::string field_names(const std::vector<FieldLabel>& labels);

struct SortKey {
  size_t field = 0;
  bool descending = false;
};
// --sort: "P,t,-p", by letter or by name.
Result<std::vector<SortKey>> parse_sort_keys(std::string_view text, const std::vector<FieldLabel>& labels);

struct SortValue {
  int64_t number = 0;
  std::string text;
};
// The rows' indexes in order, given the value of each key for each row in turn. Rows that tie keep their order.
std::vector<size_t> sorted_order(const std::vector<SortValue>& values, const std::vector<SortKey>& keys);

template <class Row>
void sort_rows(std::vector<Row>& rows, const std::vector<Field<Row>>& fields, const std::vector<SortKey>& keys) {
  if (keys.empty()) return;
  std::vector<SortValue> values;
  for (const Row& row : rows) {
    for (const SortKey& key : keys) {
      const Field<Row>& field = fields[key.field];
      values.push_back(field.order ? SortValue{field.order(row)} : SortValue{0, field.text(row)});
    }
  }
  std::vector<Row> sorted;
  sorted.reserve(rows.size());
  for (const size_t index : sorted_order(values, keys)) sorted.push_back(std::move(rows[index]));
  rows = std::move(sorted);
}

void write_out(std::string_view text);

template <class Row>
void print_rows(const Layout& layout, const std::vector<Field<Row>>& fields, const std::vector<Row>& rows,
                const Arguments& arguments) {
  if (!arguments.has("noheader")) write_out(layout.heading());
  for (const Row& row : rows) write_out(layout.line(fields, row));
}

// Runs `print` once, or for ever at the interval of --iterate. With --long each listing starts with the date.
Status print_repeatedly(const Arguments& arguments, const std::function<Status()>& print);

}  // namespace allot::tools::slurm
