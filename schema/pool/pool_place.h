// Where a pool's folder is by default, and whether a place is fit for one.
#pragma once

#include <optional>
#include <string>

#include "schema/pool/pool_folder.h"

namespace allot {

// $XDG_STATE_HOME/allot, or else ~/.local/state/allot.
PoolFolder pool_folder_in_home();
// /var/tmp/allot-UID, which stands in for the one in the home where that is on a network file system and holds no pool.
PoolFolder stand_in_pool_folder();

// Any user can make a name in /var/tmp, so the stand-in is refused unless it is absent or this user's own folder.
Status check_stand_in(const PoolFolder& folder);

// Makes the folder, and those in it that the daemons share.
Status make_pool_folder(const PoolFolder& folder);

// What to tell the admin if the state of that daemon is on a network file system.
std::optional<std::string> network_state_warning(const PoolFolder& folder, std::string_view label);

}  // namespace allot
