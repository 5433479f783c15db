#include "startd_agent/shepherd/link.h"

#include <array>
#include <cerrno>

#include <sys/socket.h>

#include "schema/posix/frames.h"

namespace allot::agent {

void Link::watch(PollSet& polls) const {
  polls.add(socket_, output_.empty() ? POLLIN : POLLIN | POLLOUT);
}

void Link::serve(const PollSet& polls) {
  if (!socket_ || !polls.ready(socket_)) return;
  flush();
  receive();
}

bool Link::receive() {
  if (!socket_) return false;
  std::array<char, 65536> block;
  const ssize_t count = recv(socket_.get(), block.data(), block.size(), 0);
  if (count > 0) {
    input_.append(block.data(), count);
  } else if (count == 0 || errno != EAGAIN) {
    socket_.reset();
  }
  return count > 0;
}

std::optional<std::string> Link::next_frame() {
  if (input_.size() < posix::kFrameHeaderBytes) return std::nullopt;
  const size_t length = posix::frame_length(input_);
  if (length > posix::kMaxFrameBytes) socket_.reset();
  if (input_.size() < posix::kFrameHeaderBytes + length) return std::nullopt;
  std::string frame = input_.substr(posix::kFrameHeaderBytes, length);
  input_.erase(0, posix::kFrameHeaderBytes + length);
  return frame;
}

void Link::send(std::string_view frame) {
  if (!socket_) return;
  posix::append_frame(output_, frame);
  flush();
}

void Link::flush() {
  if (output_.empty()) return;
  const ssize_t count = ::send(socket_.get(), output_.data(), output_.size(), MSG_NOSIGNAL);
  // After a failure, what the peer sent last is still to be read, and reading finds the end.
  if (count >= 0 || errno != EAGAIN) output_.erase(0, count >= 0 ? count : std::string::npos);
}

}  // namespace allot::agent
