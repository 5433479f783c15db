#include "config/keys/loading.h"

#include <algorithm>
#include <tuple>

namespace allot::config {
namespace {

constexpr size_t kMostFaultsShown = 20;

// Every user can read the settings.
bool holds_secret(std::string_view key) {
  const std::string upper = to_upper(key);
  return upper.ends_with("PASS") || upper.ends_with("PASSWORD") || upper.ends_with("SECRET");
}

// Orders "FILE:LINE: text" by file and line, and drops repeats.
void sort_by_place(std::vector<std::string>& lines) {
  const auto place = [](std::string_view line) {
    const std::string_view origin = line.substr(0, line.find(": "));
    const size_t colon = origin.rfind(':');
    return std::tuple(origin.substr(0, colon), parse_integer(origin.substr(colon + 1)).value_or(0), line);
  };
  std::sort(lines.begin(), lines.end(), [&](const auto& a, const auto& b) { return place(a) < place(b); });
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
}

}  // namespace

// Slurm lets any value stand in quotes. An expression that is one string is no use to any key.
std::string_view without_quotes(std::string_view value) {
  const bool quoted = value.size() > 1 && value.front() == '"' && value.find('"', 1) == value.size() - 1;
  return quoted ? value.substr(1, value.size() - 2) : value;
}

Loading::Loading(Configuration configuration)
    : configuration_(std::move(configuration)),
      loaded_{default_settings(), configuration_.warnings, {}, configuration_.files},
      referred_to_(configuration_.used_names) {
  const ExpandOptions options = {.on_use = [this](std::string_view name) { referred_to_.emplace(name); }};
  for (const auto& [name, macro] : configuration_.macros.all()) {
    if (macro.origin == kBuiltInOrigin) continue;
    const Result<std::string> value = expand(macro.value, configuration_.macros, options);
    if (!value) {
      fault(macro.origin, macro.name + ": " + value.error().message);
      break;  // each further attempt could cost as much as the largest expansion
    }
    if (!holds_secret(name)) settings().values[macro.name] = trim(*value);
  }
}

std::vector<Assignment> Loading::assignments(std::string_view subsystem) {
  configuration_.macros.prefer(subsystem);
  const std::string prefix = std::string(subsystem) + ".";
  std::vector<Assignment> result;
  for (const auto& [name, macro] : configuration_.macros.all()) {
    if (macro.origin == kBuiltInOrigin) continue;
    std::string key = macro.name.substr(istarts_with(name, prefix) ? prefix.size() : 0);
    if (configuration_.macros.find(key) == &macro) result.push_back({std::move(key), &macro});
  }
  std::sort(result.begin(), result.end(), [](const auto& a, const auto& b) { return a.macro->order < b.macro->order; });
  return result;
}

std::optional<std::string> Loading::value_of(const Macro& macro) {
  used_.insert(macro.name);
  const Result<std::string> value = expand(macro.value, configuration_.macros,
                                           {.on_use = [this](std::string_view name) { referred_to_.emplace(name); }});
  if (!value) fault(macro.origin, macro.name + ": " + value.error().message);
  return value && !trim(*value).empty() ? std::optional<std::string>(trim(*value)) : std::nullopt;
}

void Loading::apply(const Macro& macro, const Setter& set) {
  const std::string whole = value_of(macro).value_or("");
  std::string_view value = without_comment(whole);
  if (value.empty()) return;
  if (const auto shown = settings().values.find(macro.name); shown != settings().values.end() && shown->second == whole)
    shown->second = value;
  if (const Status status = set(value); !status) fault(macro.origin, macro.name + ": " + status.error().message);
}

void Loading::apply(const Keys& keys, std::string_view subsystem) {
  for (const Key& key : keys) known_keys_.emplace_back(key.name);
  for (const Assignment& assignment : assignments(subsystem)) {
    const Key* key = find_key(keys, assignment.key);
    if (key == nullptr) continue;
    apply(*assignment.macro, [&](std::string_view value) { return key->set(without_quotes(value)); });
  }
}

bool Loading::apply(const Keys& keys, const Record& record) {
  const size_t faults_before = faults_.size();
  for (const RecordField& field : record.fields) {
    const Key* key = find_key(keys, field.key);
    if (key == nullptr) {
      fault(record,
            fmt::format("there is no field '{}'{}", printable(field.key), suggestion(field.key, key_names(keys))));
    } else if (!key->set) {
      const bool says_nothing = read_choice(field.value, {"NO", "0", "NONE", "ALL", "UNLIMITED"}).has_value();
      note_unused(record.origin,
                  fmt::format("{}{} (on a {} line)", key->name, says_nothing ? "=" + field.value : "", record.kind));
    } else if (const Status status = key->set(field.value); !status) {
      fault(record, fmt::format("{}: {}", key->name, status.error().message));
    }
  }
  return faults_.size() == faults_before;
}

std::string Loading::origin_of(std::string_view key) const {
  const Macro* macro = configuration_.macros.find(key);
  return macro != nullptr ? macro->origin : std::string();
}

std::string Loading::path_in_folder(std::string_view name) const {
  return configuration_.folder ? *configuration_.folder + std::string(name) : std::string();
}

void Loading::fault(std::string_view origin, std::string_view message) {
  faults_.push_back(fmt::format("{}: {}", origin, message));
}

void Loading::fault(const Record& record, std::string_view message) {
  fault(record.origin, fmt::format("{}={}: {}", record.kind, printable(record.name.substr(0, 80)), message));
}

void Loading::warn(std::string_view origin, std::string_view message) {
  loaded_.warnings.push_back(fmt::format("{}: {}", origin, message));
}

void Loading::note_unused(std::string_view origin, std::string_view key) {
  loaded_.unused.push_back(fmt::format("{}: {}", origin, key));
}

Result<LoadedSettings> Loading::finish() && {
  sort_by_place(faults_);
  if (faults_.size() > kMostFaultsShown) {
    const size_t more = faults_.size() - kMostFaultsShown;
    faults_.resize(kMostFaultsShown);
    faults_.push_back(fmt::format("and {} more", more));
  }
  if (has_faults()) return Error{join(faults_, "\n")};
  sort_by_place(loaded_.warnings);
  sort_by_place(loaded_.unused);
  return std::move(loaded_);
}

}  // namespace allot::config
