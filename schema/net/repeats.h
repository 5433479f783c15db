// Sends what long frames have in common, such as an array's script or a long requirement, once in a session. A frame is
// cut where its content says, so the same text gives the same pieces wherever it stands. Both ends keep the same recent
// pieces, and one that they have goes as its number.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "schema/base/result.h"

namespace allot::net {

// The newest pieces, numbered from 1. What it keeps is part of the protocol.
template <class Piece>
class RecentPieces {
 public:
  static constexpr size_t kBytes = size_t{32} << 20;
  static constexpr size_t kOverhead = 256;

  // Calls `forget` for each piece that makes room, and returns the new one's number.
  template <class Forget>
  uint64_t add(Piece piece, size_t bytes, const Forget& forget) {
    pieces_.emplace_back(std::move(piece), bytes + kOverhead);
    for (bytes_ += bytes + kOverhead; bytes_ > kBytes; pieces_.pop_front(), ++first_) {
      forget(pieces_.front().first);
      bytes_ -= pieces_.front().second;
    }
    return first_ + pieces_.size() - 1;
  }

  const Piece* find(uint64_t number) const {
    return number >= first_ && number - first_ < pieces_.size() ? &pieces_[number - first_].first : nullptr;
  }

 private:
  std::deque<std::pair<Piece, size_t>> pieces_;
  uint64_t first_ = 1;
  size_t bytes_ = 0;
};

class RepeatEncoder {
 public:
  // Absent if the frame is to go as it is.
  std::optional<std::string> encode(std::string_view frame);

 private:
  using Digest = std::array<unsigned char, 32>;

  RecentPieces<Digest> recent_;
  std::map<Digest, uint64_t> numbers_;
};

class RepeatDecoder {
 public:
  // No Protobuf message begins with a zero byte.
  static bool is_encoded(std::string_view frame) { return frame.starts_with('\0'); }
  Result<std::string> decode(std::string_view frame);

 private:
  RecentPieces<std::string> recent_;
};

}  // namespace allot::net
