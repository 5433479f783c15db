// Frames on one of a shepherd's sockets. Nothing here blocks, so a frozen agent holds no shepherd up.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "startd_agent/shepherd/poll_set.h"

namespace allot::agent {

class Link {
 public:
  Link() = default;
  explicit Link(posix::Descriptor socket) : socket_(std::move(socket)) {}

  bool is_open() const { return static_cast<bool>(socket_); }
  bool is_idle() const { return output_.empty(); }
  void watch(PollSet& polls) const;
  void serve(const PollSet& polls);
  // Takes some of what has come, without waiting to be told of it. False if there was nothing.
  bool receive();

  // Frames that came before it closed are still given.
  std::optional<std::string> next_frame();
  void send(std::string_view frame);

 private:
  void flush();

  posix::Descriptor socket_;
  std::string input_;
  std::string output_;
};

}  // namespace allot::agent
