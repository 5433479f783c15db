// What a standby's submit daemon does for the tools on its machine.
#pragma once

#include "schema/daemon/identity.h"
#include "schema/daemon/tool_listener.h"

namespace allot::head {

// Passes each tool to the active head's submit daemon, or refuses it for now. It must outlive the loop's run.
class StandbyTools {
 public:
  // Gives the address of the active head's negotiator, or why there is none.
  using FindActive = std::function<Result<std::string>()>;

  StandbyTools(net::EventLoop& loop, posix::Descriptor socket, net::Tls tls, FindActive find_active);

 private:
  void pass_on(const net::ConnectionPtr& tool, const Caller& caller);
  void drop_stale_links();

  net::EventLoop& loop_;
  net::Tls tls_;
  FindActive find_active_;
  std::vector<std::pair<std::string, std::weak_ptr<net::Link>>> links_;  // each with the head that it leads to
  net::Timer sweep_;
  ToolListener listener_;
};

}  // namespace allot::head
