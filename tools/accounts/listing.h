// What `show` finds, as records of named cells, and the three ways to print them.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "schema/base/result.h"
#include "schema/base/values.h"

namespace allot::tools {

struct ListedCell {
  std::string spellings;  // split by '|'; the first heads the column
  std::string text;
  // For JSON, where the text will not do. Null is a limit that is not set.
  std::variant<std::monostate, std::nullptr_t, bool, double, std::vector<std::string>, Tres> value;
  int width = 10;  // in sacctmgr's table; negative is set to the left
};

using ListedRecord = std::vector<ListedCell>;

// Every record has the cells of `heading`, in its order.
struct StoreListing {
  ListedRecord heading;
  std::vector<ListedRecord> records;
  std::vector<std::string> usual;  // the columns shown when no format is given; all, if empty
};

// Keeps the columns that `format` names, each perhaps cut short or followed by %WIDTH.
Result<StoreListing> choose_columns(const StoreListing& listing, const std::vector<std::string>& format);

std::string boxed_listing(const StoreListing& listing);

struct SlurmLayout {
  bool heading = true;
  bool parsable = false;
  bool closing_bar = false;
};
std::string slurm_listing(const StoreListing& listing, const SlurmLayout& layout);

// A list of objects. Each holds, under `name`, the nested records that have its values for the `keys`.
struct NestedListing {
  const StoreListing* listing = nullptr;
  std::string name;
  std::vector<std::string> keys;
};
std::string json_listing(const StoreListing& listing, const NestedListing& nested = {});

}  // namespace allot::tools
