#include "submit/core/queue/token_wants.h"

#include <algorithm>

namespace allot::submit {

TokenWant& TokenWants::add(ClaimId claim, CallId call, TakeTokens request) {
  WantTokens told{claim, ++last_id_, request.tokens, {}, request.waits};
  return by_claim_[claim].emplace_back(TokenWant{call, std::move(request), std::move(told)});
}

void TokenWants::remove(ClaimId claim, uint64_t id) {
  std::erase_if(by_claim_.at(claim), [&](const TokenWant& want) { return want.told.id == id; });
  if (by_claim_.at(claim).empty()) by_claim_.erase(claim);
}

TokenWant* TokenWants::find(ClaimId claim, uint64_t id) {
  const std::span<TokenWant> wants = of(claim);
  const auto found = std::ranges::find(wants, id, [](const TokenWant& want) { return want.told.id; });
  return found == wants.end() ? nullptr : &*found;
}

std::span<TokenWant> TokenWants::of(ClaimId claim) {
  const auto found = by_claim_.find(claim);
  return found == by_claim_.end() ? std::span<TokenWant>{} : found->second;
}

std::vector<TokenWant*> TokenWants::all() {
  std::vector<TokenWant*> wants;
  for (auto& entry : by_claim_) {
    for (TokenWant& want : entry.second) wants.push_back(&want);
  }
  std::ranges::sort(wants, {}, [](const TokenWant* want) { return want->told.id; });
  return wants;
}

}  // namespace allot::submit
