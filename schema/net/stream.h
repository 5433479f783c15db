// Bytes over a socket, with or without TLS. No call blocks.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "schema/posix/descriptor.h"

namespace allot::net {

// A read or write returns the bytes that it moved: none means that the socket is not ready for it.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual int descriptor() const = 0;
  // The end of the stream is an error.
  virtual Result<size_t> read(std::span<char> buffer) = 0;
  // After moving none, it must be given at least the same bytes again.
  virtual Result<size_t> write(std::string_view bytes) = 0;
};

inline constexpr std::string_view kClosedByPeer = "the other end closed the connection";

std::unique_ptr<Stream> plain_stream(posix::Descriptor socket);

}  // namespace allot::net
