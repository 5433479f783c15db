// Offers for a submit daemon that answers all of them at once, whatever its link holds. Each answer carries a job's
// script, and such a daemon ends its session when 256 MiB are unsent. So it is given only as many as it can answer.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "schema/proto/submitter_link.h"

namespace allot::negotiator {

class OfferWindow {
 public:
  void add(Offer offer) { waiting_.push_back(std::move(offer)); }
  // The first that waits, if there is room for its answer.
  std::optional<Offer> take();
  // `launch` is null for an offer that was declined.
  void on_answered(ClaimId claim, const Launch* launch, BootTime now);
  BootTime last_answered() const { return last_answered_; }

 private:
  struct Sent {
    int64_t cluster = 0;
    size_t bytes = 0;
  };

  std::deque<Offer> waiting_;
  std::map<ClaimId, Sent> sent_;
  size_t sent_bytes_ = 0;
  std::map<int64_t, size_t> launch_bytes_;  // of the last job of each recent cluster
  BootTime last_answered_{};
};

}  // namespace allot::negotiator
