// Reviews the blocks whose time has come, each in its owner's turn.
#pragma once

#include "submit/core/lifecycle/context.h"

namespace allot::submit {

class Reviewer {
 public:
  explicit Reviewer(Context& context) : context_(context) {}

  // Asks for a turn for each owner who has a review due.
  void post_due();
  std::optional<WallTime> next_deadline() const;
  void on_effects_taken() { changes_.clear(); }

 private:
  // So that a commit stays small, an owner who has made many changes waits for it.
  bool awaits_commit(uint32_t owner) const;
  void review_some(uint32_t owner);

  Context& context_;
  std::set<uint32_t> posted_;
  std::map<uint32_t, int64_t> changes_;
};

}  // namespace allot::submit
