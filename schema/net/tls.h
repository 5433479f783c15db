// TLS 1.3 between holders of one pool's certificates. No other authority is trusted, and host names play no part.
#pragma once

#include "schema/net/link.h"
#include "schema/net/work_line.h"

namespace allot::net {

class Tls {
 public:
  using OnLink = std::function<void(Result<LinkPtr>)>;

  // `identity` is PEM: a private key, its certificate, and the authority's.
  static Result<Tls> for_member(std::string_view identity);
  // For a machine that has no certificate yet, and knows the authority only by its digest.
  static Result<Tls> for_joining(std::string authority_digest);

  // The two sides of a handshake. `done` runs once, on the loop, and never inside the call.
  void connect(EventLoop& loop, posix::Descriptor socket, Millis patience, OnLink done) const;
  // It lets in a dialler that shows no certificate, as Role::none. A certificate that is shown must be the pool's.
  void accept(EventLoop& loop, WorkLine& line, posix::Descriptor socket, Millis patience, OnLink done) const;

  struct Context;

 private:
  explicit Tls(std::shared_ptr<Context> context) : context_(std::move(context)) {}

  std::shared_ptr<Context> context_;
};

}  // namespace allot::net
