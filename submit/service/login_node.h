// What allot-submitd does with a login node's certificate: it keeps no queue, and joins each tool to the head's.
#pragma once

#include "schema/daemon/daemon.h"

namespace allot::submit {

Status serve_login_node(Daemon& daemon);

}  // namespace allot::submit
