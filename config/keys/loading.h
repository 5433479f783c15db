// Settings on their way from a Configuration, with every fault that has been found so far.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/keys/key.h"
#include "config/language/configuration.h"
#include "config/settings.h"

namespace allot::config {

// A KEY = value line as one daemon sees it.
struct Assignment {
  std::string key;  // without the daemon's prefix
  const Macro* macro = nullptr;
};

std::string_view without_quotes(std::string_view value);

class Loading {
 public:
  explicit Loading(Configuration configuration);

  Settings& settings() { return loaded_.settings; }
  const Configuration& configuration() const { return configuration_; }

  // Every key once, in the order defined. From now on SUBSYSTEM.KEY stands in for KEY.
  std::vector<Assignment> assignments(std::string_view subsystem);
  // Expanded, and counted as used. Absent if it is empty, or if it cannot be expanded, which is a fault.
  std::optional<std::string> value_of(const Macro& macro);
  // Gives the value, without any comment after it, to `set`.
  void apply(const Macro& macro, const Setter& set);
  void apply(const Keys& keys, std::string_view subsystem);
  // Whether every field was good.
  bool apply(const Keys& keys, const Record& record);

  // Whether another value, a condition or a record reads the key.
  bool is_referred_to(const Macro& macro) const { return referred_to_.contains(macro.name); }
  bool is_used(const Macro& macro) const { return used_.contains(macro.name) || is_referred_to(macro); }
  // Empty if the key is not set.
  std::string origin_of(std::string_view key) const;
  // The path that a file of this name has in the configuration's folder. Empty if the configuration is no file.
  std::string path_in_folder(std::string_view name) const;
  // The keys that apply() has been given.
  const std::vector<std::string>& known_keys() const { return known_keys_; }

  void fault(std::string_view origin, std::string_view message);
  // One that names its place already.
  void fault(const Error& error) { faults_.push_back(error.message); }
  void fault(const Record& record, std::string_view message);
  void warn(std::string_view origin, std::string_view message);
  void note_unused(std::string_view origin, std::string_view key);
  bool has_faults() const { return !faults_.empty(); }

  Result<LoadedSettings> finish() &&;

 private:
  Configuration configuration_;
  LoadedSettings loaded_;
  std::vector<std::string> faults_;
  std::vector<std::string> known_keys_;
  std::set<std::string, ILess> referred_to_;
  std::set<std::string, ILess> used_;
};

}  // namespace allot::config
