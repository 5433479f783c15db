// The clusters that a pool folder sends pilots to, each with one keeper process.
#pragma once

#include "schema/pool/pool_folder.h"
#include "schema/proto/pilots.h"

namespace allot::tools {

inline constexpr int kPilotFormat = 1;

// What the keeper's state folder, log and process id file are named after.
std::string keeper_label(std::string_view site);
std::vector<std::string> pilot_sites(const PoolFolder& folder);

// A damaged or newer file is an error.
Result<PilotSite> read_pilot_site(const PoolFolder& folder, const std::string& name);
Status write_pilot_site(const PoolFolder& folder, const PilotSite& site);
Result<PilotBook> read_pilot_book(const PoolFolder& folder, const std::string& name);
Status write_pilot_book(const PoolFolder& folder, const std::string& name, const PilotBook& book);

// Does nothing if it runs.
Status start_keeper(const PoolFolder& folder, const std::string& name);

enum class AndPilots { stay, end };
Status stop_keepers(const PoolFolder& folder, const std::vector<std::string>& names, AndPilots pilots);

}  // namespace allot::tools
