#include "schema/net/repeats.h"

#include <algorithm>
#include <random>

#include <openssl/sha.h>

#include "schema/posix/frames.h"
#include "schema/proto/session.h"
#include "schema/wire/message.h"

namespace allot::net {
namespace {

// Ordinary frames are shorter, so a link that carries only those keeps nothing.
constexpr size_t kShortestEncodedFrame = size_t{16} << 10;
constexpr size_t kShortestPiece = 1024;
constexpr size_t kLongestPiece = size_t{16} << 10;

// A piece ends where a rolling hash of its last 64 bytes has eleven zero bits.
size_t first_piece_length(std::string_view text) {
  static const auto weights = [] {
    std::array<uint64_t, 256> numbers{};
    std::ranges::generate(numbers, std::mt19937_64());
    return numbers;
  }();
  const size_t most = std::min(text.size(), kLongestPiece);
  uint64_t hash = 0;
  for (size_t length = kShortestPiece; length < most; ++length) {
    hash = 2 * hash + weights[static_cast<unsigned char>(text[length])];
    if (hash >> 53 == 0) return length;
  }
  return most;
}

}  // namespace

std::optional<std::string> RepeatEncoder::encode(std::string_view frame) {
  if (frame.size() < kShortestEncodedFrame || frame.size() > posix::kMaxFrameBytes / 2) return std::nullopt;
  PiecedFrame pieced;
  while (!frame.empty()) {
    const std::string_view piece = frame.substr(0, first_piece_length(frame));
    frame.remove_prefix(piece.size());
    Digest digest;
    SHA256(reinterpret_cast<const unsigned char*>(piece.data()), piece.size(), digest.data());
    if (const auto known = numbers_.find(digest); known != numbers_.end()) {
      pieced.pieces.push_back({.number = known->second});
    } else {
      pieced.pieces.push_back({.text = std::string(piece)});
      numbers_.emplace(digest, recent_.add(digest, piece.size(), [this](const Digest& old) { numbers_.erase(old); }));
    }
  }
  return '\0' + wire::encode(pieced);
}

Result<std::string> RepeatDecoder::decode(std::string_view frame) {
  std::optional<PiecedFrame> pieced = wire::decode<PiecedFrame>(frame.substr(1));
  if (!pieced) return fail("a message in pieces is malformed");
  std::string whole;
  for (FramePiece& piece : pieced->pieces) {
    const std::string* text = piece.number == 0 ? &piece.text : recent_.find(piece.number);
    if (text == nullptr) return fail("a message repeats a piece that was not sent");
    const size_t bytes = text->size();
    if (whole.size() + bytes > posix::kMaxFrameBytes) return fail("a message in pieces is too long");
    whole += *text;
    if (piece.number == 0) recent_.add(std::move(piece.text), bytes, [](const std::string&) {});
  }
  return whole;
}

}  // namespace allot::net
