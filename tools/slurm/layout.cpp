#include "tools/slurm/layout.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <numeric>

#include <unistd.h>

#include "schema/base/host_list.h"
#include "schema/base/text.h"

namespace allot::tools::slurm {
namespace {

constexpr size_t kWidestColumn = 10'000;
constexpr size_t kNamedWidth = 20;

bool begins_character(char c) {
  return (c & 0xC0) != 0x80;
}

std::string_view first_characters(std::string_view text, size_t count) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (begins_character(text[i]) && count-- == 0) return text.substr(0, i);
  }
  return text;
}

std::string_view first_spelling(const FieldLabel& label) {
  return label.name.substr(0, label.name.find('|'));
}

Column column_of(const std::vector<FieldLabel>& labels, size_t field) {
  const FieldLabel& label = labels[field];
  return {field, std::string(label.heading.empty() ? first_spelling(label) : label.heading)};
}

// An exact name, else the first that begins so.
Result<size_t> field_named(std::string_view name, const std::vector<FieldLabel>& labels) {
  std::optional<size_t> longer;
  std::vector<std::string> known;
  for (size_t field = 0; field < labels.size(); ++field) {
    for (std::string& spelling : split_list(labels[field].name, "|")) {
      if (iequals(spelling, name)) return field;
      if (!longer && !name.empty() && istarts_with(spelling, name)) longer = field;
      known.push_back(std::move(spelling));
    }
  }
  if (longer) return *longer;
  return fail("Invalid field requested: \"{}\"{}", name, suggestion(name, known));
}

Result<size_t> field_lettered(char letter, const std::vector<FieldLabel>& labels) {
  for (size_t field = 0; field < labels.size(); ++field) {
    if (labels[field].letter == letter) return field;
  }
  return fail("Invalid format specification: %{}", letter);
}

// Takes "[.][WIDTH]" off the front of `text`.
void take_width(std::string_view& text, Column& column) {
  column.right = text.starts_with('.');
  text.remove_prefix(column.right ? 1 : 0);
  for (column.width = 0; !text.empty() && text[0] >= '0' && text[0] <= '9'; text.remove_prefix(1)) {
    column.width = std::min(column.width * 10 + (text[0] - '0'), kWidestColumn);
  }
}

Layout every_lettered_field(const std::vector<FieldLabel>& labels) {
  Layout layout;
  for (size_t field = 0; field < labels.size(); ++field) {
    if (labels[field].letter != 0 && labels[field].in_all)
      layout.columns.emplace_back(column_of(labels, field)).suffix = "|";
  }
  layout.columns.back().suffix.clear();
  return layout;
}

}  // namespace

void Layout::append_cell(std::string& line, const Column& column, std::string_view text) const {
  std::string shown = printable(text);
  size_t length = column.width == 0 ? 0 : std::count_if(shown.begin(), shown.end(), begins_character);
  if (length > column.width) {
    shown.resize(first_characters(shown, column.width - (ruled ? 1 : 0)).size());
    if (ruled) shown += '+';
    length = column.width;
  }
  if (column.right) line.append(column.width - length, ' ');
  line += shown;
  if (!column.right) line.append(column.width - length, ' ');
  line += column.suffix;
}

std::string Layout::heading() const {
  std::string text = prefix;
  std::string rule;
  for (const Column& column : columns) {
    append_cell(text, column, column.width == 0 ? column.heading : first_characters(column.heading, column.width));
    rule += std::string(column.width, '-') + column.suffix;
  }
  return ruled ? text + '\n' + rule + '\n' : text + '\n';
}

Result<Layout> percent_layout(std::string_view format, const std::vector<FieldLabel>& labels) {
  if (format == "%all") return every_lettered_field(labels);
  Layout layout;
  while (!format.empty()) {
    if (!format.starts_with('%') || format.starts_with("%%")) {
      (layout.columns.empty() ? layout.prefix : layout.columns.back().suffix) += format[0];
      format.remove_prefix(format.starts_with("%%") ? 2 : 1);
      continue;
    }
    format.remove_prefix(format.starts_with("%-") ? 2 : 1);
    Column sized;
    take_width(format, sized);
    if (format.empty()) return fail("Invalid format specification: it ends in a % with no letter");
    ALLOT_ASSIGN(const size_t field, field_lettered(format[0], labels));
    format.remove_prefix(1);
    Column& column = layout.columns.emplace_back(column_of(labels, field));
    column.width = sized.width;
    column.right = sized.right;
  }
  return layout;
}

Result<Layout> named_layout(std::string_view format, const std::vector<FieldLabel>& labels) {
  Layout layout;
  for (std::string_view item : split_exact(format, ',')) {
    if (item.empty()) continue;
    if (iequals(item, "all")) return every_lettered_field(labels);
    const size_t colon = item.find(':');
    ALLOT_ASSIGN(const size_t field, field_named(trim(item.substr(0, colon)), labels));
    Column& column = layout.columns.emplace_back(column_of(labels, field));
    column.width = kNamedWidth;
    if (colon == std::string_view::npos) continue;
    item.remove_prefix(colon + 1);
    take_width(item, column);
    column.suffix = item;
  }
  return layout;
}

Result<Layout> ruled_layout(std::string_view format, const std::vector<FieldLabel>& labels,
                            const Arguments& arguments) {
  Layout layout{.ruled = !arguments.has("parsable") && !arguments.has("parsable2")};
  for (const std::string& item : split_list(format)) {
    const size_t mark = item.find('%');
    const std::string name = item.substr(0, mark);
    const auto asked = mark == std::string::npos ? 0 : parse_integer(item.substr(mark + 1));
    if (!asked || *asked < -int64_t{kWidestColumn} || *asked > int64_t{kWidestColumn})
      return fail("'{}' has no width after its %: write {}%20 or {}%-20", item, name, name);
    size_t field = 0;
    size_t end = labels.size();
    if (!iequals(name, "all")) {
      ALLOT_ASSIGN(field, field_named(name, labels));
      end = field + 1;
    }
    for (; field < end; ++field) {
      Column& column = layout.columns.emplace_back(column_of(labels, field));
      const int64_t width = *asked != 0 ? *asked : labels[field].width;
      column.width = layout.ruled ? std::abs(width) : 0;
      column.right = width > 0;
      column.suffix = layout.ruled ? " " : arguments.value("delimiter").value_or("|");
    }
  }
  if (layout.columns.empty()) return fail("the format names no field");
  const auto last = std::find_if(arguments.options.rbegin(), arguments.options.rend(),
                                 [](const GivenOption& given) { return given.name.starts_with("parsable"); });
  if (last != arguments.options.rend() && last->name == "parsable2") layout.columns.back().suffix.clear();
  return layout;
}

std::vector<Option> with_ruled_options(std::vector<Option> options) {
  options.push_back({"noheader", 'n', Takes::nothing, "", "print no heading"});
  options.push_back({"parsable", 'p', Takes::nothing, "", "end each field with |"});
  options.push_back({"parsable2", 'P', Takes::nothing, "", "put | between fields"});
  return options;
}

std::string field_names(const std::vector<FieldLabel>& labels) {
  std::vector<std::string_view> names;
  names.reserve(labels.size());
  for (const FieldLabel& label : labels) names.push_back(first_spelling(label));
  std::sort(names.begin(), names.end(), ILess{});
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    text += fmt::format("{:19}{}", names[i], i % 4 == 3 || i + 1 == names.size() ? '\n' : ' ');
  }
  return text;
}

Result<std::vector<SortKey>> parse_sort_keys(std::string_view text, const std::vector<FieldLabel>& labels) {
  std::vector<SortKey> keys;
  for (std::string item : split_list(text)) {
    const bool descending = item.starts_with('-');
    item.erase(0, item.find_first_not_of("+-#%"));
    const Result<size_t> field = item.size() == 1 ? field_lettered(item[0], labels) : field_named(item, labels);
    if (!field) return fail("Invalid sort specification: '{}' is not a field", item);
    keys.push_back({*field, descending});
  }
  return keys;
}

std::vector<size_t> sorted_order(const std::vector<SortValue>& values, const std::vector<SortKey>& keys) {
  std::vector<size_t> order(values.size() / keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t first, size_t second) {
    for (size_t key = 0; key < keys.size(); ++key) {
      const SortValue& a = values[(keys[key].descending ? second : first) * keys.size() + key];
      const SortValue& b = values[(keys[key].descending ? first : second) * keys.size() + key];
      if (a.number != b.number) return a.number < b.number;
      if (a.text != b.text) return host_name_less(a.text, b.text);
    }
    return false;
  });
  return order;
}

void write_out(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
}

Status print_repeatedly(const Arguments& arguments, const std::function<Status()>& print) {
  const std::optional<std::string> typed = arguments.value("iterate");
  const int64_t interval = typed ? parse_integer(*typed).value_or(0) : 0;
  if (typed && (interval < 1 || interval > INT32_MAX))
    return fail("--iterate: '{}' is not a number of seconds", *typed);
  while (true) {
    if ((typed || arguments.has("long")) && !arguments.has("noheader")) {
      const std::time_t now = std::time(nullptr);
      std::array<char, 32> date{};
      write_out(ctime_r(&now, date.data()));
    }
    ALLOT_TRY(print());
    if (!typed) return {};
    write_out("\n");
    if (std::fflush(stdout) != 0) return system_failure("cannot write the output");
    sleep(interval);
  }
}

}  // namespace allot::tools::slurm
