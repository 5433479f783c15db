#include <algorithm>

#include "config/keys/sections.h"

namespace allot::config {
namespace {

// Keys of Slurm and HTCondor that are near in spelling to one that Allot reads, and so are no typing error.
constexpr std::string_view kLookAlikes =
    "AccountingStorageType AccountingStorageHost AccountingStoragePass AccountingStoragePort AccountingStorageUser "
    "AccountingStorageLoc AccountingStoreFlags MaxJobId MaxNodeCount MaxStepCount PreemptParameters "
    "PriorityParameters FederationParameters SchedulerParameters SelectType ResvProlog ResvEpilog SrunProlog "
    "SrunEpilog PrologTimeout EpilogTimeout WaitTime MailDomain MAIL MAX_HISTORY_LOG MAX_JOBS_RUNNING "
    "MAX_NUM_CPUS STARTD STARTER RESERVED_DISK RESERVED_SWAP JOB_START_COUNT";

// Those that the language itself acts on.
constexpr std::string_view kLanguageKeys = "LOCAL_CONFIG_DIR LOCAL_CONFIG_FILE REQUIRE_LOCAL_CONFIG_FILE";

std::optional<std::string> intended_key(const Loading& loading, const std::string& key) {
  if (read_choice(key, split_list(kLookAlikes)) || key.find('.') != std::string::npos) return std::nullopt;
  std::vector<std::string> known = loading.known_keys();
  known.insert(known.end(),
               {"Licenses", "CONCURRENCY_LIMIT_DEFAULT", "STARTD_ATTRS", "LOCAL_CONFIG_DIR", "LOCAL_CONFIG_FILE"});
  known.insert(known.end(), record_kinds().begin(), record_kinds().end());
  if (auto near = nearest_word(key, known)) return iequals(*near, key) ? std::nullopt : near;
  const size_t underscore = key.find_last_of("_-");
  const std::string ending = underscore == std::string::npos ? "" : to_upper(key.substr(underscore + 1));
  const bool near_limit = ending.starts_with('L') && !iends_with(key, "_LIMIT") && nearest_word(ending, {"LIMIT"});
  return near_limit ? std::optional(key.substr(0, underscore) + "_LIMIT") : std::nullopt;
}

// Whether more Key=Value words follow on the macro's line.
bool is_followed_by_fields(const Macro& macro, const MacroSet& macros) {
  const auto on_same_line = [&](const auto& entry) {
    return &entry.second != &macro && entry.second.origin == macro.origin;
  };
  return macro.value.find('=') != std::string::npos ||
         std::any_of(macros.all().begin(), macros.all().end(), on_same_line);
}

}  // namespace

void report_unused_keys(Loading& loading) {
  const MacroSet& macros = loading.configuration().macros;
  const std::vector<std::string> language_keys = split_list(kLanguageKeys);
  for (const auto& [name, macro] : macros.all()) {
    // A job of another scheduler is given _CONDOR_ variables that are no settings.
    const bool from_file = macro.origin != kBuiltInOrigin && !macro.origin.starts_with("the variable ");
    if (!from_file || loading.is_used(macro) || read_choice(name, language_keys)) continue;
    loading.note_unused(macro.origin, macro.name);
    const std::optional<std::string> meant = intended_key(loading, macro.name);
    if (!meant) continue;
    const std::string message = fmt::format("there is no key {}; did you mean {}?", macro.name, *meant);
    if (contains(record_kinds(), *meant) && is_followed_by_fields(macro, macros)) {
      loading.fault(macro.origin, message);
    } else {
      loading.warn(macro.origin, message);
    }
  }
}

}  // namespace allot::config
