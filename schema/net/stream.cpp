#include "schema/net/stream.h"

#include <cerrno>

#include <sys/socket.h>
#include <unistd.h>

namespace allot::net {
namespace {

class PlainStream final : public Stream {
 public:
  explicit PlainStream(posix::Descriptor socket) : socket_(std::move(socket)) {}

  int descriptor() const override { return socket_.get(); }

  Result<size_t> read(std::span<char> buffer) override {
    const ssize_t count = TEMP_FAILURE_RETRY(::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT));
    if (count > 0) return static_cast<size_t>(count);
    if (count == 0) return Error{std::string(kClosedByPeer)};
    if (errno == EAGAIN) return size_t{0};
    return system_failure("cannot read from the connection");
  }

  Result<size_t> write(std::string_view bytes) override {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
    if (count >= 0) return static_cast<size_t>(count);
    if (errno == EAGAIN) return size_t{0};
    return system_failure("cannot write to the connection");
  }

 private:
  posix::Descriptor socket_;
};

}  // namespace

std::unique_ptr<Stream> plain_stream(posix::Descriptor socket) {
  return std::make_unique<PlainStream>(std::move(socket));
}

}  // namespace allot::net
