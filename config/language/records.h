// Slurm's kind of line: Key=Value words, of which the first says what the line describes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace allot::config {

struct RecordField {
  std::string key;
  std::string value;  // expanded, without its quotes
};

// A line such as `NodeName=n[1-4] CPUs=8`.
struct Record {
  std::string kind;  // NodeName, PartitionName, LimitName..., spelt so whatever the file's letter case
  std::string name;
  std::vector<RecordField> fields;
  std::string origin;
};

const std::vector<std::string>& record_kinds();

// The kind of record that a line starts, if it starts one.
std::optional<std::string_view> record_kind(std::string_view line);

// Quotes or brackets keep a value's spaces. Spaces may stand around an = and after a comma.
Result<std::vector<RecordField>> split_fields(std::string_view line);

// The text before its first # outside quotes. A # that is glued to a path is part of the path.
std::string_view without_comment(std::string_view text);

}  // namespace allot::config
