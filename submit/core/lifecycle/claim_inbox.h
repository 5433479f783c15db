// Offers and ends of claims. Each evaluates a job's expressions, and an offer's answer carries its script, so those
// that do not fit the turn or the link wait here, by the job's owner.
#pragma once

#include <deque>
#include <variant>

#include "submit/core/lifecycle/context.h"

namespace allot::submit {

class ClaimInbox {
 public:
  explicit ClaimInbox(Context& context) : context_(context) {}

  void add(const Offer& offer);
  void add(const ClaimEnded& ended);
  // Asks for a turn for each owner whose first message can be handled.
  void post_ready();
  std::optional<WallTime> next_deadline() const;
  // No message outlives its session. The negotiator tells of an end again.
  void clear() { waiting_.clear(); }

 private:
  struct Pending {
    std::variant<Offer, ClaimEnded> message;
    BootTime came{};
    size_t launch_bytes = 0;  // an estimate
  };

  void add(uint32_t owner, Pending pending);
  bool is_late(const Pending& pending) const;
  bool is_ready(const Pending& pending) const;
  void handle(const Pending& pending);
  void handle_some(uint32_t owner);

  Context& context_;
  std::map<uint32_t, std::deque<Pending>> waiting_;
  std::set<uint32_t> posted_;
};

}  // namespace allot::submit
