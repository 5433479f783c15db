#include "schema/net/tcp.h"

#include <cerrno>
#include <optional>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

namespace allot::net {
namespace {

using Endpoint = boost::asio::ip::tcp::endpoint;
using Endpoints = std::vector<Endpoint>;

std::optional<Endpoint> numeric_endpoint(const Address& address) {
  boost::system::error_code failed;
  const auto ip = boost::asio::ip::make_address(address.host, failed);
  if (failed) return std::nullopt;
  return Endpoint(ip, address.port);
}

Result<Endpoints> look_up(const Address& address) {
  if (const auto endpoint = numeric_endpoint(address)) return Endpoints{*endpoint};
  using Resolver = boost::asio::ip::tcp::resolver;
  boost::asio::io_context context;
  boost::system::error_code failed;
  Endpoints endpoints;
  for (const auto& entry :
       Resolver(context).resolve(address.host, std::to_string(address.port), Resolver::numeric_service, failed)) {
    endpoints.push_back(entry.endpoint());
  }
  if (endpoints.empty()) return fail("cannot look up {}: {}", address.host, failed.message());
  return endpoints;
}

// Asio's own sockets are inherited across exec until a second call says otherwise, and another thread may fork between.
posix::Descriptor socket_for(const Endpoint& endpoint, int type) {
  return posix::Descriptor(::socket(endpoint.protocol().family(), type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

void set_option(int socket, int level, int name, int value) {
  ::setsockopt(socket, level, name, &value, sizeof value);
}

Address address_from(int (*ask)(int, sockaddr*, socklen_t*), int socket) {
  Endpoint endpoint;
  auto size = static_cast<socklen_t>(endpoint.capacity());
  if (ask(socket, endpoint.data(), &size) != 0) return {};
  if (endpoint.data()->sa_family != AF_INET && endpoint.data()->sa_family != AF_INET6) return {};
  return {endpoint.address().to_string(), endpoint.port()};
}

class Connecting : public std::enable_shared_from_this<Connecting> {
 public:
  Connecting(EventLoop& loop, Millis patience, std::function<void(Result<posix::Descriptor>)> done)
      : loop_(loop), patience_(patience), timer_(loop), done_(std::move(done)) {}

  void begin(const Address& address) {
    loop_.keep(shared_from_this());
    if (const auto endpoint = numeric_endpoint(address)) {
      endpoints_ = {*endpoint};
      return timer_.start(Millis{0}, [this] { try_next(); });
    }
    const auto found = std::make_shared<Result<Endpoints>>();
    loop_.in_background([found, address] { *found = look_up(address); },
                        [this, found] {
                          if (!*found) return finish(found->error());
                          endpoints_ = **found;
                          try_next();
                        });
  }

 private:
  void try_next() {
    const Endpoint& endpoint = endpoints_[tried_++];
    watch_.reset();
    socket_ = socket_for(endpoint, SOCK_STREAM);
    if (!socket_ || (::connect(socket_.get(), endpoint.data(), endpoint.size()) != 0 && errno != EINPROGRESS)) {
      return attempt_ended(errno);
    }
    timer_.start(patience_, [this] { attempt_ended(ETIMEDOUT); });
    watch_.emplace(loop_, socket_.get());
    watch_->when_writable([this] {
      int cause = 0;
      socklen_t size = sizeof cause;
      ::getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &cause, &size);
      attempt_ended(cause);
    });
  }

  void attempt_ended(int cause) {
    watch_.reset();
    timer_.cancel();
    if (cause == 0) {
      tune_tcp(socket_.get());
      return finish(std::move(socket_));
    }
    if (tried_ < endpoints_.size()) return try_next();
    errno = cause;
    finish(system_failure("cannot connect"));
  }

  void finish(Result<posix::Descriptor> result) {
    const auto self = shared_from_this();
    loop_.release(this);
    done_(std::move(result));
  }

  EventLoop& loop_;
  Millis patience_;
  Endpoints endpoints_;
  size_t tried_ = 0;
  posix::Descriptor socket_;
  std::optional<Watch> watch_;
  Timer timer_;
  std::function<void(Result<posix::Descriptor>)> done_;
};

}  // namespace

Result<posix::Descriptor> listen_tcp(const Address& address) {
  ALLOT_ASSIGN(const Endpoints endpoints, look_up(address));
  const Endpoint& endpoint = endpoints.front();
  if (endpoint.address().is_loopback() && !address.is_loopback()) {
    return fail("cannot listen on {}: here that name means {}, which no other machine can reach; give an IP address",
                address.host, endpoint.address().to_string());
  }
  posix::Descriptor socket = socket_for(endpoint, SOCK_STREAM);
  if (socket) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (!socket || ::bind(socket.get(), endpoint.data(), endpoint.size()) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    return system_failure("cannot listen on " + address.text());
  }
  return socket;
}

void connect_tcp(EventLoop& loop, const Address& address, Millis patience,
                 std::function<void(Result<posix::Descriptor>)> done) {
  std::make_shared<Connecting>(loop, patience, std::move(done))->begin(address);
}

void tune_tcp(int socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 15);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 9);
}

Address local_address(int socket) {
  return address_from(::getsockname, socket);
}

Address remote_address(int socket) {
  return address_from(::getpeername, socket);
}

Result<std::string> own_host_towards(const Address& other) {
  ALLOT_ASSIGN(const Endpoints endpoints, look_up(other));
  const posix::Descriptor socket = socket_for(endpoints.front(), SOCK_DGRAM);
  if (!socket || ::connect(socket.get(), endpoints.front().data(), endpoints.front().size()) != 0) {
    return system_failure("there is no route to " + other.host);
  }
  return local_address(socket.get()).host;
}

Listener::Listener(EventLoop& loop, posix::Descriptor socket, std::function<void(posix::Descriptor)> on_accepted)
    : socket_(std::move(socket)), watch_(loop, socket_.get()), retry_(loop), on_accepted_(std::move(on_accepted)) {
  watch_.when_readable([this] { accept(); });
}

void Listener::accept() {
  constexpr int kAcceptsInOneTurn = 32;
  for (int count = 0; count < kAcceptsInOneTurn; ++count) {
    posix::Descriptor accepted(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (accepted) {
      on_accepted_(std::move(accepted));
    } else if (errno == EAGAIN) {
      break;
    } else if (errno != ECONNABORTED && errno != EINTR) {
      // Out of descriptors or memory. The socket stays readable, so waiting on it would spin.
      return retry_.start(Millis{100}, [this] { accept(); });
    }
  }
  watch_.when_readable([this] { accept(); });
}

}  // namespace allot::net
