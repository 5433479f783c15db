// From the text of a configuration to checked Settings, all or nothing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/settings.h"

namespace allot::config {

struct LoadedSettings {
  Settings settings;
  std::vector<std::string> warnings;  // "FILE:LINE: a sentence"
  std::vector<std::string> unused;    // "FILE:LINE: KEY" for each key that is read and has no effect
  std::vector<std::string> files;     // in the order read
};

// What an empty configuration gives.
Settings default_settings();

// Reads a file, or the files of a folder in order of name. An error has one "FILE:LINE: cause" line for each fault.
Result<LoadedSettings> load_settings(const std::string& path);
// The same from text, which errors call "config". The environment overrides nothing.
Result<LoadedSettings> parse_settings(std::string_view text);

// The limit on a token, given its bare lower-case name: its own, else its group's default, else the pool's. Null if
// there is none.
const TokenLimit* token_limit(const Settings& settings, std::string_view name);

// For license/NAME where nothing defines NAME: "the licence vsc, which ...; did you mean vcs?".
std::optional<std::string> unknown_licence(const Settings& settings, std::string_view resource);

// Null if there is no such thing.
const NodeSpec* find_node(const Settings& settings, std::string_view name);
const PartitionSpec* find_partition(const Settings& settings, std::string_view name);
const PartitionSpec* default_partition(const Settings& settings);

// Sets those of a partition's fields, each Key=Value, that may change while the pool runs. It may fail half done.
Status change_partition(PartitionSpec& partition, const std::vector<std::string>& fields, const JobSettings& pool);

// 1 where the line counts each core as one CPU.
int64_t cpus_in_a_core(const NodeSpec& node);
// What a NodeName= line gives a machine, with typed amounts also under their untyped names.
Tres capacity_of(const NodeSpec& node);

}  // namespace allot::config
