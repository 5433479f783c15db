#include "schema/net/frame_reader.h"

namespace allot::net {

void FrameReader::feed(std::string_view bytes) {
  constexpr size_t kKeptCapacity = size_t{1} << 20;
  buffer_.erase(0, consumed_);
  consumed_ = 0;
  if (buffer_.empty() && buffer_.capacity() > kKeptCapacity) buffer_.shrink_to_fit();
  buffer_.append(bytes);
}

Result<std::optional<std::string_view>> FrameReader::next() {
  using Frame = std::optional<std::string_view>;
  const std::string_view rest = std::string_view(buffer_).substr(consumed_);
  if (rest.size() < posix::kFrameHeaderBytes) return Frame();
  const size_t length = posix::frame_length(rest);
  if (length > max_frame_bytes_) {
    return fail("a message of {} bytes is over the limit of {}", length, max_frame_bytes_);
  }
  if (rest.size() - posix::kFrameHeaderBytes < length) return Frame();
  consumed_ += posix::kFrameHeaderBytes + length;
  return Frame(rest.substr(posix::kFrameHeaderBytes, length));
}

}  // namespace allot::net
