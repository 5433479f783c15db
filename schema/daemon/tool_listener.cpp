#include "schema/daemon/tool_listener.h"

#include <algorithm>

#include <sys/resource.h>
#include <sys/socket.h>

#include "schema/net/link.h"
#include "schema/wire/answer.h"

namespace allot {
namespace {

constexpr size_t kMaxToolsPerUser = 4096;
// How many of a user's connections may be open only to hear that they are refused.
constexpr size_t kMaxRefusalsPerUser = 16;

// One user gets at most a quarter of the daemon's descriptors.
size_t tools_allowed_per_user() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::min<size_t>(kMaxToolsPerUser, files.rlim_cur / 4);
}

}  // namespace

ToolListener::ToolListener(net::EventLoop& loop, posix::Descriptor socket, Daemon::OnTool on_tool)
    : loop_(loop),
      on_tool_(std::move(on_tool)),
      listener_(loop, std::move(socket), [this](posix::Descriptor next) { accepted(std::move(next)); }),
      max_per_user_(tools_allowed_per_user()),
      callers_(loop) {}

void ToolListener::accepted(posix::Descriptor socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  size_t& open = open_[peer.uid];
  if (open >= max_per_user_ + kMaxRefusalsPerUser) return;
  const net::LinkPtr link = net::unix_link(loop_, std::move(socket));
  link->when_gone([&open] { --open; });
  callers_.find(peer.uid, peer.gid, [this, link, has_room = ++open <= max_per_user_](Result<Caller> caller) {
    if (caller && has_room) return on_tool_(link, *std::move(caller));
    link->send_message(refuse(!caller
                                  ? caller.error()
                                  : Error{fmt::format("{} has {} connections to the daemon open, which is the limit",
                                                      caller->user, max_per_user_),
                                          true}));
    link->close_after_sending();
  });
}

}  // namespace allot
