#include "schema/posix/frames.h"

#include <cerrno>

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "schema/posix/files.h"

namespace allot::posix {
namespace {

// An address holds only 107 bytes of path, so a longer one goes through a descriptor of its folder.
struct UnixAddress {
  sockaddr_un address{.sun_family = AF_UNIX};
  Descriptor folder;

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }
};

Result<UnixAddress> unix_address(const std::string& path) {
  UnixAddress result;
  std::string usable = path;
  if (path.size() >= sizeof result.address.sun_path) {
    result.folder.reset(::open(parent_folder(path).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!result.folder) return system_failure(path);
    usable = fmt::format("/proc/self/fd/{}/{}", result.folder.get(), path.substr(path.rfind('/') + 1));
    if (usable.size() >= sizeof result.address.sun_path) return fail("{}: the name is too long for a socket", path);
  }
  usable.copy(result.address.sun_path, usable.size());
  return result;
}

// Whether a failed read or write should be tried again, after waiting if the socket does not block.
bool waited_for(int socket, short event) {
  if (errno != EAGAIN) return errno == EINTR;
  if ((::fcntl(socket, F_GETFL) & O_NONBLOCK) == 0) {
    errno = ETIMEDOUT;
    return false;
  }
  pollfd wanted{socket, event, 0};
  ::poll(&wanted, 1, -1);
  return true;
}

Result<std::string> receive_exactly(int socket, size_t size) {
  std::string bytes(size, '\0');
  for (size_t have = 0; have < size;) {
    const ssize_t count = ::recv(socket, bytes.data() + have, size - have, 0);
    if (count == 0) return fail("the connection was closed");
    if (count > 0) {
      have += count;
    } else if (!waited_for(socket, POLLIN)) {
      return system_failure("cannot read from the connection");
    }
  }
  return bytes;
}

Error oversized_frame(size_t size) {
  return fail("a message of {} bytes is over the limit of {} MiB", size, kMaxFrameBytes >> 20);
}

}  // namespace

void append_frame(std::string& output, std::string_view frame) {
  for (int shift = 24; shift >= 0; shift -= 8) output.push_back(static_cast<char>(frame.size() >> shift));
  output.append(frame);
}

size_t frame_length(std::string_view header) {
  size_t length = 0;
  for (const char byte : header.substr(0, kFrameHeaderBytes)) length = length << 8 | static_cast<unsigned char>(byte);
  return length;
}

Result<Descriptor> connect_unix(const std::string& path) {
  ALLOT_ASSIGN(const UnixAddress target, unix_address(path));
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket || TEMP_FAILURE_RETRY(::connect(socket.get(), target.get(), sizeof target.address)) != 0) {
    return system_failure(path);
  }
  return socket;
}

Result<Descriptor> listen_unix(const std::string& path) {
  ALLOT_ASSIGN(const UnixAddress target, unix_address(path));
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  ::unlink(path.c_str());
  if (!socket || ::bind(socket.get(), target.get(), sizeof target.address) != 0 || ::chmod(path.c_str(), 0666) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    return system_failure(path);
  }
  return socket;
}

Status write_frame(int socket, std::string_view frame) {
  if (frame.size() > kMaxFrameBytes) return oversized_frame(frame.size());
  std::string framed;
  append_frame(framed, frame);
  for (std::string_view rest = framed; !rest.empty();) {
    const ssize_t count = ::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count >= 0) {
      rest.remove_prefix(count);
    } else if (!waited_for(socket, POLLOUT)) {
      return system_failure("cannot write to the connection");
    }
  }
  return {};
}

Result<std::string> read_frame(int socket) {
  ALLOT_ASSIGN(const std::string header, receive_exactly(socket, kFrameHeaderBytes));
  const size_t length = frame_length(header);
  if (length > kMaxFrameBytes) return oversized_frame(length);
  return receive_exactly(socket, length);
}

}  // namespace allot::posix
