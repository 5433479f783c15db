#include "schema/posix/descriptor.h"

#include <array>
#include <cerrno>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

namespace allot::posix {

void Descriptor::reset(int number) {
  if (number_ >= 0) {
    const int saved = errno;
    ::close(number_);
    errno = saved;
  }
  number_ = number;
}

Result<Descriptor> open_file(const std::string& path, int flags, unsigned mode) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode));
  if (!file) return system_failure(path);
  return file;
}

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return system_failure("cannot make a pipe");
  return Pipe{Descriptor(ends[0]), Descriptor(ends[1])};
}

Status set_nonblocking(int descriptor) {
  const int flags = ::fcntl(descriptor, F_GETFL);
  if (flags < 0 || ::fcntl(descriptor, F_SETFL, flags | O_NONBLOCK) != 0) return system_failure("fcntl");
  return {};
}

Status write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd wanted{descriptor, POLLOUT, 0};
      ::poll(&wanted, 1, -1);
    } else if (errno != EINTR) {
      return system_failure("cannot write");
    }
  }
  return {};
}

Result<std::string> read_all(int descriptor, size_t max_bytes) {
  std::string contents;
  std::array<char, 65536> block;
  while (true) {
    const ssize_t count = ::read(descriptor, block.data(), block.size());
    if (count == 0) return contents;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return system_failure("cannot read");
    if (contents.size() + count > max_bytes) return fail("larger than the limit of {} bytes", max_bytes);
    contents.append(block.data(), count);
  }
}

}  // namespace allot::posix
