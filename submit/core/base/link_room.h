// How much more may be sent to the negotiator before the link has drained. Only long messages wait for room.
#pragma once

#include <cstddef>

namespace allot::submit {

class LinkRoom {
 public:
  static constexpr size_t kBytes = size_t{4} << 20;

  bool has_room() const { return unwritten_ + untaken_ < kBytes; }
  void take(size_t bytes) { untaken_ += bytes; }
  void on_effects_taken() { untaken_ = 0; }
  void set_unwritten(size_t bytes) { unwritten_ = bytes; }

 private:
  size_t untaken_ = 0;    // in the effects
  size_t unwritten_ = 0;  // in the link
};

}  // namespace allot::submit
