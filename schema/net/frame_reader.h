// Cuts a stream of bytes into frames.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schema/posix/frames.h"

namespace allot::net {

// Holds only the bytes that have come, whatever length a header announces.
class FrameReader {
 public:
  explicit FrameReader(size_t max_frame_bytes = posix::kMaxFrameBytes) : max_frame_bytes_(max_frame_bytes) {}

  void set_max_frame_bytes(size_t bytes) { max_frame_bytes_ = bytes; }
  void feed(std::string_view bytes);
  // The next whole frame, which is valid until the next feed(). A length past the cap is an error, and stays one.
  Result<std::optional<std::string_view>> next();

 private:
  size_t max_frame_bytes_;
  std::string buffer_;
  size_t consumed_ = 0;
};

}  // namespace allot::net
