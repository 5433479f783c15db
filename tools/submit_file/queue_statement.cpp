#include "tools/submit_file/queue_statement.h"

#include <algorithm>
#include <cctype>
#include <set>

#include <unistd.h>

#include "config/language/source.h"
#include "schema/base/text.h"
#include "schema/classad/evaluate.h"
#include "schema/jobs/job_id.h"
#include "schema/posix/descriptor.h"
#include "schema/posix/hook.h"
#include "tools/submit_file/item_table.h"

namespace allot::tools {
namespace {

using QueueForm = QueueStatement::Form;

std::string_view first_word(std::string_view text) {
  return text.substr(0, text.find_first_of(" \t(["));
}

bool is_variable_name(std::string_view word) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; };
  return !word.empty() && (std::isalpha(static_cast<unsigned char>(word[0])) != 0 || word[0] == '_') &&
         std::ranges::all_of(word, allowed);
}

Result<int64_t> queue_count(std::string_view text) {
  if (text.empty()) return 1;
  const Result<classad::Expr> expr = classad::Expr::parse(text);
  const double count = expr ? classad::evaluate(*expr).as_real().value_or(-1) : -1;
  if (count >= kProcLimit)
    return fail("one submission holds fewer than {} jobs, and this asks for {}", kProcLimit, printable(text));
  if (count >= 0 && count == static_cast<double>(static_cast<int64_t>(count))) return static_cast<int64_t>(count);
  return fail("'{}' is not a number of jobs; write `queue N`, or `queue NAME in|from|matching ...`", printable(text));
}

// What stands before in, from or matching: a count, then names.
Status read_count_and_variables(std::string_view head, QueueStatement& statement) {
  while (true) {
    head = head.substr(0, head.find_last_not_of(", \t") + 1);
    const std::string_view word = head.substr(head.find_last_of(", \t") + 1);
    if (!is_variable_name(word)) break;
    statement.variables.emplace_back(word);
    head.remove_suffix(word.size());
  }
  std::ranges::reverse(statement.variables);
  ALLOT_ASSIGN(statement.count, queue_count(head));
  return {};
}

// Absent if the brackets hold something else, such as the start of the pattern [ab]*.dat.
Result<std::optional<Slice>> parse_slice(std::string_view inside) {
  if (inside.find(':') == std::string_view::npos ||
      inside.find_first_not_of("0123456789:+- ") != std::string_view::npos) {
    return std::optional<Slice>();
  }
  std::vector<std::optional<int64_t>> fields;
  for (const std::string_view field : split_exact(inside, ':')) {
    fields.push_back(parse_integer(trim(field)));
    if (fields.size() > 3 || (!fields.back() && !trim(field).empty()))
      return fail("[{}] is not a slice; write [START:STOP:STEP]", inside);
  }
  fields.resize(3);
  if (fields[2].value_or(1) < 1) return fail("the step of the slice [{}] must be at least 1", inside);
  return std::optional(Slice{fields[0], fields[1], fields[2].value_or(1)});
}

// Takes the words such as `files`, and the slice, from the front of `rest`.
Status read_qualifiers(std::string_view& rest, QueueStatement& statement) {
  while (true) {
    const std::string word = to_lower(first_word(rest));
    size_t length = word.size();
    if (const size_t close = rest.find(']'); rest.starts_with('[') && close != std::string_view::npos) {
      ALLOT_ASSIGN(const std::optional<Slice> slice, parse_slice(rest.substr(1, close - 1)));
      if (!slice && statement.form == QueueForm::matching) return {};
      if (!slice) return fail("{} is not a slice; write [START:STOP:STEP]", printable(rest.substr(0, close + 1)));
      statement.slice = *slice;
      length = close + 1;
    } else if (statement.form == QueueForm::matching && (word == "files" || word == "dirs" || word == "any")) {
      statement.only_files = word == "files";
      statement.only_folders = word == "dirs";
    } else if (statement.form == QueueForm::from && word == "table" && rest.size() > word.size()) {
      statement.has_heading = true;
    } else {
      return {};
    }
    rest = trim(rest.substr(length));
  }
}

Status read_list(std::string_view rest, const std::function<std::optional<std::string>()>& next_line,
                 QueueStatement& statement) {
  if (rest.empty()) return fail("the queue statement names no items, file or pattern");
  if (!rest.starts_with('(') && statement.form == QueueForm::from) {
    statement.source = rest;
    return {};
  }
  if (!rest.starts_with('(') || rest.ends_with(')')) {
    statement.lines.emplace_back(rest.starts_with('(') ? rest.substr(1, rest.size() - 2) : rest);
    return {};
  }
  statement.lines.emplace_back(rest.substr(1));
  while (const std::optional<std::string> raw = next_line()) {
    const std::string_view line = trim(*raw);
    if (line.starts_with(')')) return {};
    if (!line.starts_with('#')) statement.lines.emplace_back(line);
  }
  return fail("the list of items is never closed; put ) on a line of its own");
}

std::vector<std::string> matching_paths(const QueueStatement& statement) {
  std::vector<std::string> paths;
  std::set<std::string> seen;
  for (const std::string& pattern : split_list(join(statement.lines))) {
    for (std::string& path : posix::paths_matching(pattern)) {
      const bool is_folder = path.ends_with('/');
      if (is_folder && path.size() > 1) path.pop_back();
      if (!(is_folder ? statement.only_files : statement.only_folders) && seen.insert(path).second)
        paths.push_back(path);
    }
  }
  return paths;
}

Result<std::string> item_text(const QueueStatement& statement) {
  const std::string& source = statement.source;
  if (source.empty()) return join(statement.lines, "\n");
  if (source == "-") return posix::read_all(STDIN_FILENO, config::kLargestSourceFile);
  return source.ends_with('|') ? config::read_command_output(source.substr(0, source.size() - 1))
                               : config::read_source_file(source);
}

std::vector<QueueItem> items_of(std::vector<std::string> texts) {
  std::vector<QueueItem> items;
  items.reserve(texts.size());
  for (std::string& text : texts) items.push_back({std::ssize(items), std::move(text)});
  return items;
}

Result<std::vector<QueueItem>> table_items(QueueStatement& statement, std::string_view text, char separator) {
  Result<ItemTable> table = read_item_table(text, separator, statement.variables);
  const std::string name = statement.source.empty() ? "the table" : printable(statement.source);
  if (!table) return located(name, table.error());
  statement.variables = std::move(table->names);
  for (const std::string& warning : table->warnings) statement.warnings.push_back(name + ": " + warning);
  std::vector<QueueItem> items;
  items.reserve(table->rows.size());
  for (auto& cells : table->rows) items.push_back({std::ssize(items), "", std::move(cells)});
  return items;
}

Result<std::vector<QueueItem>> all_items(QueueStatement& statement) {
  if (statement.form == QueueForm::count) return items_of({""});
  if (statement.form == QueueForm::in) return items_of(split_list(join(statement.lines)));
  if (statement.form == QueueForm::matching) return items_of(matching_paths(statement));
  ALLOT_ASSIGN(const std::string text, item_text(statement));
  if (text.find('\0') != std::string::npos) return fail("the items hold a zero byte; are they text?");
  if (const auto separator = statement.has_heading ? table_separator(text) : std::nullopt)
    return table_items(statement, text, *separator);
  std::vector<std::string> lines = split_list(text, "\n");
  if (statement.has_heading && statement.variables.empty() && !lines.empty()) {
    statement.variables = split_list(lines.front());
    lines.erase(lines.begin());
  }
  return items_of(std::move(lines));
}

}  // namespace

std::optional<std::string_view> queue_arguments(std::string_view line) {
  line = trim(line);
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  const std::string_view rest = trim(line.substr(word.size()));
  return iequals(word, "queue") && !rest.starts_with('=') ? std::optional(rest) : std::nullopt;
}

Result<QueueStatement> parse_queue_statement(std::string_view text,
                                             const std::function<std::optional<std::string>()>& next_line) {
  QueueStatement statement;
  text = trim(text);
  for (size_t at = 0; at < text.size(); at = text.find_first_not_of(" \t", text.find_first_of(" \t", at))) {
    const std::string word = to_lower(first_word(text.substr(at)));
    if (word != "in" && word != "from" && word != "matching") continue;
    statement.form = word == "in" ? QueueForm::in : word == "from" ? QueueForm::from : QueueForm::matching;
    std::string_view rest = trim(text.substr(at + word.size()));
    ALLOT_TRY(read_count_and_variables(text.substr(0, at), statement));
    ALLOT_TRY(read_qualifiers(rest, statement));
    ALLOT_TRY(read_list(rest, next_line, statement));
    return statement;
  }
  ALLOT_ASSIGN(statement.count, queue_count(text));
  return statement;
}

Result<std::vector<QueueItem>> load_queue_items(QueueStatement& statement) {
  ALLOT_ASSIGN(std::vector<QueueItem> all, all_items(statement));
  if (statement.variables.empty() && statement.form != QueueForm::count) statement.variables = {"Item"};
  const int64_t size = std::ssize(all);
  const auto place = [&](int64_t index) { return std::clamp<int64_t>(index < 0 ? size + index : index, 0, size); };
  const Slice& slice = statement.slice;
  std::vector<QueueItem> items;
  for (int64_t i = place(slice.start.value_or(0)); i < place(slice.stop.value_or(size));
       i += std::min(slice.step, size)) {
    items.push_back(std::move(all[i]));
  }
  return items;
}

std::vector<std::string_view> split_queue_item(std::string_view item, size_t variables) {
  // ASCII's unit separator is how programs give values that hold commas or spaces.
  const bool exact = item.find('\x1f') != std::string_view::npos;
  std::vector<std::string_view> values;
  while (values.size() + 1 < variables) {
    values.push_back(item.substr(0, item.find_first_of(exact ? "\x1f" : ", \t")));
    item = trim(item.substr(values.back().size()));
    if (item.starts_with(exact ? '\x1f' : ',')) item = trim(item.substr(1));
  }
  if (variables > 0) values.push_back(item);
  return values;
}

}  // namespace allot::tools
