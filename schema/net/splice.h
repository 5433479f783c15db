// Joins two connections end to end.
#pragma once

#include "schema/net/connection.h"

namespace allot::net {

// From now on each frame of one is sent on the other, and a slow reader holds its sender back. When either closes, so
// does the other, once it has sent what it was given.
void splice(const ConnectionPtr& one, const ConnectionPtr& other);

}  // namespace allot::net
