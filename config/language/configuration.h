// A configuration as it is written: macros and records, before any key has a meaning.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/language/macros.h"
#include "config/language/records.h"

namespace allot::config {

// The origin of the macros that describe this host, such as DETECTED_CPUS.
inline constexpr std::string_view kBuiltInOrigin = "built in";

struct Configuration {
  MacroSet macros;
  std::vector<Macro> replaced;  // by a later line that does not build on them, in the order written
  std::vector<Record> records;
  std::vector<Macro> templates;             // `use CATEGORY : NAME` lines; the value is what follows `use`
  std::set<std::string, ILess> used_names;  // by conditions, includes and records
  std::vector<std::string> files;           // in the order read
  std::vector<std::string> warnings;
  std::optional<std::string> folder;  // as it was typed, to put before a file's name; absent for text

  // A key's expanded value. Absent if it is undefined or empty.
  Result<std::optional<std::string>> value_of(std::string_view name) const;
};

// Reads a file or a folder, then LOCAL_CONFIG_DIR, LOCAL_CONFIG_FILE, and the variables _CONDOR_KEY and _ALLOT_KEY.
// With a subsystem, SUBSYSTEM.KEY stands in for KEY. An empty path reads the variables alone.
Result<Configuration> read_configuration(const std::string& path, std::string_view subsystem = {});

// The same from text, which errors call `name`. It reads no variables.
Result<Configuration> parse_configuration(const std::string& name, std::string_view text,
                                          std::string_view subsystem = {});

}  // namespace allot::config
