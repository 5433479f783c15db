#include "startd_agent/spool/spawn_request.h"

#include <array>
#include <cstring>

#include <sys/socket.h>

namespace allot::agent {
namespace {

struct SpawnPacket {
  SpawnPacket() = default;
  SpawnPacket(const SpawnPacket&) = delete;

  int number = 0;
  iovec data{&number, sizeof(number)};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

Status send_spawn_request(int socket, const SpawnRequest& request) {
  SpawnPacket packet;
  packet.number = request.number;
  cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  const int listener = request.listener.get();
  std::memcpy(CMSG_DATA(rights), &listener, sizeof(listener));
  if (sendmsg(socket, &packet.header, MSG_NOSIGNAL) < 0) return system_failure("cannot reach allot-shepherd");
  return {};
}

std::optional<SpawnRequest> receive_spawn_request(int socket) {
  SpawnPacket packet;
  if (recvmsg(socket, &packet.header, MSG_CMSG_CLOEXEC) <= 0) return std::nullopt;
  const cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return std::nullopt;
  int listener = -1;
  std::memcpy(&listener, CMSG_DATA(rights), sizeof(listener));
  return SpawnRequest{packet.number, posix::Descriptor(listener)};
}

}  // namespace allot::agent
