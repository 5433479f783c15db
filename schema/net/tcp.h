// Listening, accepting and connecting.
#pragma once

#include <functional>

#include "schema/net/event_loop.h"
#include "schema/pool/address.h"
#include "schema/posix/descriptor.h"

namespace allot::net {

// Port 0 is any that is free. Looks a name up, and blocks for that.
Result<posix::Descriptor> listen_tcp(const Address& address);

// Tries each of the host's addresses. `done` runs once, on the loop, and never inside this call.
void connect_tcp(EventLoop& loop, const Address& address, Millis patience,
                 std::function<void(Result<posix::Descriptor>)> done);

// Sends small frames at once, and notices a peer that has vanished.
void tune_tcp(int socket);

// Both have an empty host for a socket that is not IP.
Address local_address(int socket);
Address remote_address(int socket);

// This machine's address on its route to another. Sends nothing to it.
Result<std::string> own_host_towards(const Address& other);

// Accepts connections on a TCP or Unix socket for as long as it lives. They do not block.
class Listener {
 public:
  Listener(EventLoop& loop, posix::Descriptor socket, std::function<void(posix::Descriptor)> on_accepted);
  Listener(const Listener&) = delete;

 private:
  void accept();

  posix::Descriptor socket_;
  Watch watch_;
  Timer retry_;
  std::function<void(posix::Descriptor)> on_accepted_;
};

}  // namespace allot::net
