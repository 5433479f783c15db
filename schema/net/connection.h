// An ordered stream of frames, over TLS or a Unix socket.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "schema/base/result.h"
#include "schema/net/event_loop.h"
#include "schema/posix/descriptor.h"
#include "schema/proto/session.h"
#include "schema/wire/message.h"

namespace allot::net {

// What a certificate from the pool's authority says of its holder.
struct Peer {
  Role role = Role::none;
  std::string name;
  std::string serial;   // of the certificate
  bool joined = false;  // it came with a token, rather than from the negotiator's own folder
  int process_id = 0;   // only on a Unix socket
  std::string release;  // of a daemon that has dialled and greeted
};

// A peer that lets more output than this pile up is cut off, unless it keeps reading.
inline constexpr size_t kMaxQueuedBytes = size_t{256} << 20;

// Handlers run on the loop, never inside a call to the connection, and never after close() or on_closed. They are
// dropped then, so they may hold the connection. Once started it stays open until one end closes it: dropping the
// pointer does not.
class Connection {
 public:
  struct Handlers {
    std::function<void(std::string_view frame)> on_frame;
    std::function<void(const Error& why)> on_closed;  // not called for this end's own close()
    std::function<void()> on_drained;                 // optional: all queued output is written
  };

  virtual ~Connection() = default;

  // No frame is delivered before this. Calling it again, also from a handler, hands the connection to new handlers.
  virtual void start(Handlers handlers) = 0;
  // Never blocks. Frames sent in one turn of the loop leave in one write. Does nothing once closed.
  virtual void send(std::string_view frame) = 0;
  template <class Message>
  void send_message(const Message& message) {
    send(wire::encode(message));
  }
  virtual size_t queued_bytes() const = 0;

  // While paused it delivers no frame and reads no more, so the sender is held back.
  virtual void pause() = 0;
  virtual void resume() = 0;

  // Drops queued output.
  virtual void close() = 0;
  // Writes what is queued first, for up to a minute.
  virtual void close_after_sending() = 0;
  // Closes it as if the link had broken: on_closed follows.
  virtual void sever(Error why) = 0;
  virtual bool is_open() const = 0;

  // Role::none on a Unix socket.
  virtual const Peer& peer() const = 0;
  // The IP addresses of the two ends. Empty on a Unix socket.
  virtual std::string local_host() const = 0;
  virtual std::string remote_host() const = 0;
};

using ConnectionPtr = std::shared_ptr<Connection>;

// A connection over a Unix socket that is connected already.
ConnectionPtr adopt_unix(EventLoop& loop, posix::Descriptor socket);

}  // namespace allot::net
