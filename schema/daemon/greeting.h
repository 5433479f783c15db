// How a TLS link opens: the dialler's Hello, and the listener's.
#pragma once

#include "schema/net/tls.h"
#include "schema/pool/address.h"

namespace allot {

inline constexpr int kProtocol = 1;
inline constexpr int kOldestProtocol = 1;
// For each of connecting, the TLS handshake and the Hello.
inline constexpr Millis kOpeningPatience = Seconds{10};
// The largest frame of a peer that has not been let in.
inline constexpr size_t kMaxOpeningFrameBytes = 4096;

Hello own_hello(LinkPurpose purpose);
Status check_protocol(const Hello& theirs);

// What only the link to a negotiator needs of the Hellos.
struct Greeting {
  int64_t term = 0;  // of the head that the dialler is a part of
  std::function<void(const Hello&)> on_welcome;
};

// Connects, checks that the listener has the `wanted` role, and exchanges Hellos. An error starts with the address.
void dial(net::EventLoop& loop, const net::Tls& tls, const Address& address, Role wanted, LinkPurpose purpose,
          net::Tls::OnLink done, const Greeting& greeting = {});

}  // namespace allot
