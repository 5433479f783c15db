#include "negotiator/scheduler/cycle/token_circles.h"

#include <algorithm>
#include <unordered_map>

namespace allot::negotiator::scheduling {
namespace {

// What the requests that are still left pin of each limit. A share that several of them pin counts once.
class PinnedTokens {
 public:
  void count(const TokenRequest& request, int64_t sign) {
    for (size_t i = 0; i < request.pins.size(); ++i) {
      Pinners& pinners = shares_[{request.asked.claim, request.asked.pinned[i].holder}];
      if (pinners.pins == nullptr) pinners.pins = &request.pins[i];
      pinners.count += sign;
      if (pinners.count != (sign > 0 ? 1 : 0)) continue;
      for (const TokenNeed& pin : *pinners.pins) totals_[pin.kept()] += Total{pin.amount} * sign;
    }
  }

  const TokenNeed* shut_need(const TokenRequest& request) const {
    for (const TokenNeed& need : request.needs) {
      const auto pinned = totals_.find(need.kept());
      if (need.capacity && pinned != totals_.end() && pinned->second + need.amount > *need.capacity) return &need;
    }
    return nullptr;
  }

 private:
  struct Pinners {
    const std::vector<TokenNeed>* pins = nullptr;
    int64_t count = 0;
  };

  std::map<std::pair<ClaimId, std::string_view>, Pinners> shares_;
  std::unordered_map<const Total*, Total> totals_;
};

bool pins_some_of(const TokenRequest& request, const TokenNeed& need) {
  return std::ranges::any_of(request.pins, [&](const std::vector<TokenNeed>& pins) {
    return std::ranges::count(pins, need.kept(), &TokenNeed::kept) > 0;
  });
}

}  // namespace

TokenCircle find_circle(const std::list<TokenRequest>& requests) {
  std::vector<const TokenRequest*> left;
  PinnedTokens pinned;
  for (const TokenRequest& request : requests) {
    if (!request.pins.empty()) pinned.count(*left.emplace_back(&request), 1);
  }
  const auto could_be_met = [&](const TokenRequest* request) {
    if (pinned.shut_need(*request) != nullptr) return false;
    pinned.count(*request, -1);
    return true;
  };
  while (std::erase_if(left, could_be_met) > 0) continue;

  // One that only waits for a circle is no part of it.
  for (auto newest = left.rbegin(); newest != left.rend(); ++newest) {
    const auto waits_for_it = [&](const TokenRequest* other) {
      return other != *newest && pins_some_of(**newest, *pinned.shut_need(*other));
    };
    if (std::ranges::none_of(left, waits_for_it)) continue;
    TokenCircle circle{*newest, pinned.shut_need(**newest)};
    std::ranges::copy_if(left, std::back_inserter(circle.holders), [&](const TokenRequest* other) {
      return other != *newest && pins_some_of(*other, *circle.need);
    });
    return circle;
  }
  return {};
}

}  // namespace allot::negotiator::scheduling
