// Copies one daemon's state, whether it runs or not.
#pragma once

#include "schema/pool/pool_folder.h"

namespace allot {

// Each database is copied as of one commit, and before the files beside it, which it may name. Of an agent only the
// identity is copied: the rest describes processes that no restore brings back.
Status back_up_state(const PoolFolder& from, const PoolFolder& to, Role role, const std::string& name);

}  // namespace allot
