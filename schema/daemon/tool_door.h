// Lets the machine's users in through a Unix socket, each up to a number of connections.
#pragma once

#include <map>

#include "schema/daemon/daemon.h"
#include "schema/net/tcp.h"

namespace allot {

// It must outlive the loop's run.
class ToolDoor {
 public:
  ToolDoor(net::EventLoop& loop, posix::Descriptor socket, Daemon::OnTool on_tool);

 private:
  struct Visitor {
    Caller caller;
    BootTime stale{};
    size_t open = 0;
  };

  void accepted(posix::Descriptor socket);
  Visitor* visitor_at(int socket);

  net::EventLoop& loop_;
  Daemon::OnTool on_tool_;
  net::Listener listener_;
  size_t max_per_user_;
  std::map<uint32_t, Visitor> visitors_;
};

}  // namespace allot
