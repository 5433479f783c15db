#include "schema/daemon/tool_door.h"

#include <algorithm>

#include <sys/resource.h>
#include <sys/socket.h>

#include "schema/clock.h"
#include "schema/net/link.h"
#include "schema/posix/users.h"

namespace allot {
namespace {

constexpr size_t kMaxToolsPerUser = 4096;
// How many of a user's connections may be open only to hear that they are refused.
constexpr size_t kMaxRefusalsPerUser = 16;
// Looking up a user and its groups may cross the network, and would hold up the loop at every command of a burst.
constexpr Millis kCallerMemory = Seconds{2};

// One user gets at most a quarter of the daemon's descriptors.
size_t tools_allowed_per_user() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::min<size_t>(kMaxToolsPerUser, files.rlim_cur / 4);
}

}  // namespace

ToolDoor::ToolDoor(net::EventLoop& loop, posix::Descriptor socket, Daemon::OnTool on_tool)
    : loop_(loop),
      on_tool_(std::move(on_tool)),
      listener_(loop, std::move(socket), [this](posix::Descriptor next) { accepted(std::move(next)); }),
      max_per_user_(tools_allowed_per_user()) {}

ToolDoor::Visitor* ToolDoor::visitor_at(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return nullptr;
  Visitor& visitor = visitors_[peer.uid];
  const BootTime now = read_clocks().boot;
  if (now < visitor.stale && visitor.caller.gid == peer.gid) return &visitor;
  auto caller = posix::caller_of(socket);
  if (!caller) return nullptr;
  visitor.caller = *std::move(caller);
  visitor.stale = now + kCallerMemory;
  return &visitor;
}

void ToolDoor::accepted(posix::Descriptor socket) {
  Visitor* visitor = visitor_at(socket.get());
  if (visitor == nullptr) return;
  size_t& open = visitor->open;
  if (open >= max_per_user_ + kMaxRefusalsPerUser) return;
  const net::LinkPtr link = net::unix_link(loop_, std::move(socket));
  link->when_gone([&open] { --open; });
  if (++open <= max_per_user_) return on_tool_(link, visitor->caller);
  link->send_message(
      Answer{.refusal = Refusal{.message = fmt::format("{} has {} connections to the daemon open, which is the limit",
                                                       visitor->caller.user, max_per_user_),
                                .retry_may_help = true}});
  link->close_after_sending();
}

}  // namespace allot
