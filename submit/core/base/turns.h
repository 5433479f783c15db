// Cuts the daemon's time into turns by the work done, and shares them among the users who have work waiting.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "schema/classad/meter.h"

namespace allot::submit {

// A few milliseconds. The units are a classad::Meter's, which counts what expressions cost by itself.
inline constexpr int64_t kTurnWork = classad::kJobAllowance;
// What else it costs to read one block, and to check or change one.
inline constexpr int64_t kReadWork = kTurnWork / 256;
inline constexpr int64_t kChangeWork = kTurnWork / 32;

class Turns {
 public:
  // It does one item of its work, and more for as long as the turn is not over.
  using Piece = std::function<void()>;

  void begin() { work_ = 0; }
  bool is_over() const { return work_ + (meter_ != nullptr ? meter_->work() : 0) >= kTurnWork; }
  // Within a piece.
  static void spend(int64_t work) { classad::Meter::charge(static_cast<size_t>(work)); }

  // At once, at the user's expense. Pieces do not nest.
  void run(uint32_t uid, const Piece& piece);
  // After the pieces that the user has waiting.
  void post(uint32_t uid, Piece piece) { waiting_[uid].push_back(std::move(piece)); }
  bool has_waiting() const { return !waiting_.empty(); }
  // Runs a piece of the user who has had the least. False if none waits or the turn is over.
  bool run_next();

 private:
  int64_t had_by(uint32_t uid) const;

  int64_t work_ = 0;
  const classad::Meter* meter_ = nullptr;  // of the piece that is running
  std::map<uint32_t, std::deque<Piece>> waiting_;
  std::map<uint32_t, int64_t> had_;  // since nothing last waited
  int64_t least_had_ = 0;            // a user who comes back starts here, so that being idle saves nothing up
};

}  // namespace allot::submit
