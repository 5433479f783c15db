// Lets the machine's users in through a Unix socket, each up to a number of connections.
#pragma once

#include <map>

#include "schema/daemon/caller_lookup.h"
#include "schema/daemon/daemon.h"
#include "schema/net/tcp.h"

namespace allot {

// It must outlive the loop's run.
class ToolListener {
 public:
  ToolListener(net::EventLoop& loop, posix::Descriptor socket, Daemon::OnTool on_tool);

 private:
  void accepted(posix::Descriptor socket);

  net::EventLoop& loop_;
  Daemon::OnTool on_tool_;
  net::Listener listener_;
  size_t max_per_user_;
  std::map<uint32_t, size_t> open_;  // connections, by uid
  CallerLookup callers_;
};

}  // namespace allot
