#include "submit/core/base/turns.h"

#include <algorithm>

#include "schema/base/result.h"

namespace allot::submit {

int64_t Turns::had_by(uint32_t uid) const {
  const auto found = had_.find(uid);
  return found == had_.end() ? least_had_ : std::max(found->second, least_had_);
}

void Turns::run(uint32_t uid, const Piece& piece) {
  ALLOT_INVARIANT(meter_ == nullptr);
  const classad::Meter meter;
  meter_ = &meter;
  spend(kReadWork);
  piece();
  meter_ = nullptr;
  work_ += meter.work();
  const int64_t had = had_by(uid) + meter.work();
  had_[uid] = had;
}

bool Turns::run_next() {
  if (is_over()) return false;
  if (waiting_.empty()) {
    had_.clear();
    least_had_ = 0;
    return false;
  }
  const auto next = std::ranges::min_element(waiting_, {}, [this](const auto& entry) { return had_by(entry.first); });
  const uint32_t uid = next->first;
  const Piece piece = std::move(next->second.front());
  next->second.pop_front();
  if (next->second.empty()) waiting_.erase(next);
  least_had_ = had_by(uid);
  run(uid, piece);
  return true;
}

}  // namespace allot::submit
