#include "config/language/records.h"

#include <algorithm>

#include "schema/base/text.h"

namespace allot::config {
namespace {

constexpr std::string_view kFieldSpaces = " \t";

// Whether the text starts with Key=.
bool starts_field(std::string_view text) {
  const size_t end = text.find_first_of("= \t\"");
  return end != std::string_view::npos && trim(text.substr(end)).starts_with('=');
}

// Takes one value off the front of `text`.
Result<std::string> take_field_value(std::string_view& text) {
  std::string value;
  char closer = 0;
  size_t i = 0;
  for (; i < text.size(); ++i) {
    const char c = text[i];
    if (closer == 0 && kFieldSpaces.find(c) != std::string_view::npos) {
      // "CPU=1, Mem=2" is one value, but "Nodes=a, State=UP" has only a stray comma.
      if (!value.ends_with(',') || (starts_field(trim(text.substr(i))) && value.find('=') == std::string::npos)) break;
    } else if (closer == 0 && (c == '"' || (c == '\'' && i == 0))) {
      closer = c;
    } else if (c == closer && c != ']') {
      closer = 0;
    } else {
      if (closer == 0 && c == '[') closer = ']';
      if (closer == ']' && c == ']') closer = 0;
      value += c;
    }
  }
  if (closer != 0) return fail("'{}' has no closing {}", printable(text), closer);
  text = trim(text.substr(i));
  return value;
}

}  // namespace

const std::vector<std::string>& record_kinds() {
  static const std::vector<std::string> kinds = {"NodeName", "PartitionName", "LimitName",    "ReserveName",
                                                 "NodeSet",  "DownNodes",     "FrontendName", "LicenseServer"};
  return kinds;
}

std::optional<std::string_view> record_kind(std::string_view line) {
  for (const std::string& kind : record_kinds()) {
    if (istarts_with(line, kind) && trim(line.substr(kind.size())).starts_with('=')) return kind;
  }
  return std::nullopt;
}

Result<std::vector<RecordField>> split_fields(std::string_view line) {
  std::vector<RecordField> fields;
  for (line = trim(line); !line.empty();) {
    if (!starts_field(line) || line.starts_with('='))
      return fail("'{}' is not of the form Key=Value", printable(line.substr(0, line.find_first_of(kFieldSpaces))));
    const size_t equals = line.find('=');
    RecordField& field = fields.emplace_back(RecordField{std::string(trim(line.substr(0, equals)))});
    const std::string_view glued = line.substr(equals + 1);
    line = trim(glued);
    // "Nodes= State=UP" leaves Nodes empty.
    if (!glued.starts_with(line) && starts_field(line)) continue;
    ALLOT_ASSIGN(field.value, take_field_value(line));
  }
  return fields;
}

std::string_view without_comment(std::string_view text) {
  bool quoted = false;
  bool in_path = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') {
      ++i;
    } else if (c == '"') {
      quoted = !quoted;
    } else if (c == '#' && !quoted && !in_path) {
      return trim(text.substr(0, i));
    } else if (c == '/' || c == ' ' || c == '\t') {
      in_path = c == '/' && (in_path || i == 0);
    }
  }
  return trim(text);
}

}  // namespace allot::config
