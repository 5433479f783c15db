#include "config/language/gres_file.h"

#include <algorithm>

#include "config/language/records.h"
#include "config/language/source.h"
#include "schema/base/host_list.h"
#include "schema/resources/gres.h"

namespace allot::config {
namespace {

Status read_gres_field(GresLine& line, std::optional<int64_t>& count, const RecordField& field) {
  static const std::vector<std::string> known = {"NodeName", "Name", "Type",  "File",  "MultipleFiles", "Count",
                                                 "Cores",    "CPUs", "Links", "Flags", "AutoDetect"};
  const std::string key = to_lower(field.key);
  if (key == "nodename") {
    ALLOT_ASSIGN(line.nodes, expand_host_list(field.value));
  } else if (key == "name") {
    line.name = to_lower(field.value);
  } else if (key == "type") {
    line.type = to_lower(field.value);
  } else if (key == "file") {
    ALLOT_ASSIGN(line.files, expand_host_list(field.value));
  } else if (key == "count") {
    ALLOT_ASSIGN(const Amount amount, parse_gres_count(field.value));
    count = amount.floor();
  } else if (key == "cores" || key == "cpus" || key == "links" || key == "flags" || key == "multiplefiles") {
    line.ignored.push_back(field.key);
  } else if (key != "autodetect") {
    return fail("there is no such field{}", suggestion(field.key, known));
  }
  return {};
}

Result<GresLine> read_gres_line(const Statement& statement) {
  ALLOT_ASSIGN(const std::vector<RecordField> fields, split_fields(without_comment(statement.text)));
  GresLine line{.origin = statement.origin};
  std::optional<int64_t> count;
  for (const RecordField& field : fields) {
    if (const Status read = read_gres_field(line, count, field); !read)
      return located(printable(field.key), read.error());
  }
  if (line.name.empty() && (count || !line.files.empty() || !line.type.empty()))
    return fail("the line has no Name=, such as Name=gpu");
  line.detects = std::ranges::any_of(fields, [](const RecordField& field) { return iequals(field.key, "AutoDetect"); });
  line.count = count.value_or(std::max<int64_t>(std::ssize(line.files), 1));
  return line;
}

}  // namespace

Result<std::vector<GresLine>> parse_gres_file(const std::string& name, std::string_view text) {
  const MacroSet no_macros;
  SourceReader reader(name, text, no_macros);
  std::vector<GresLine> lines;
  while (true) {
    ALLOT_ASSIGN(const std::optional<Statement> statement, reader.next());
    if (!statement) return lines;
    Result<GresLine> line = read_gres_line(*statement);
    if (!line) return located(statement->origin, line.error());
    if (!line->name.empty() || (!line->nodes.empty() && !line->detects)) lines.push_back(*std::move(line));
  }
}

}  // namespace allot::config
