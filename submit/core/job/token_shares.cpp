#include "submit/core/job/token_shares.h"

#include <algorithm>

#include "config/rules/held_tokens.h"
#include "schema/base/text.h"
#include "schema/jobs/token_holders.h"
#include "schema/resources/amount.h"

namespace allot::submit {
namespace {

// A tool repeats a call only while its answer may have been lost, so few keys can be in doubt at once.
constexpr size_t kDoneKeysKept = 1024;
// Tasks that have ended leave their shares behind. Further ones are the whole job's.
constexpr size_t kMostTaskShares = 1024;

Tres own_tokens(const Attempt& attempt) {
  Tres shared;
  for (const TokenShare& share : attempt.shares) add_to(shared, share.tokens);
  return config::beyond(config::tokens_in(attempt.claim.charged), shared);
}

bool can_change(std::string_view resource) {
  return resource.starts_with(kTokenPrefix) || resource == "billing";
}

}  // namespace

const TokenShare* find_share(const Attempt& attempt, std::string_view holder) {
  const auto found = std::ranges::find(attempt.shares, holder, &TokenShare::holder);
  return found == attempt.shares.end() ? nullptr : &*found;
}

Tres unlent_tokens(const Attempt& attempt) {
  Tres tokens = own_tokens(attempt);
  for (const TokenShare& share : attempt.shares) {
    if (!is_loan(share.holder)) add_to(tokens, share.tokens);
  }
  return tokens;
}

std::vector<TokenShare> pinned_shares(const Attempt& attempt, const std::vector<std::string>& within) {
  std::vector<TokenShare> pinned;
  if (Tres own = own_tokens(attempt); !own.empty()) pinned.push_back({"", std::move(own)});
  std::ranges::copy_if(attempt.shares, std::back_inserter(pinned),
                       [&](const TokenShare& share) { return contains(within, share.holder); });
  return pinned;
}

void add_share(Attempt& attempt, const std::string& holder, const Tres& tokens) {
  const auto found = std::ranges::find(attempt.shares, holder, &TokenShare::holder);
  if (found != attempt.shares.end()) {
    add_to(found->tokens, tokens);
  } else if (is_loan(holder) || (!holder.empty() && attempt.shares.size() < kMostTaskShares)) {
    attempt.shares.push_back({holder, tokens});
  }
}

Tres end_share(Attempt& attempt, std::string_view holder) {
  const TokenShare* share = find_share(attempt, holder);
  Tres tokens = share == nullptr ? Tres{} : share->tokens;
  std::erase_if(attempt.shares, [&](const TokenShare& one) { return one.holder == holder; });
  return tokens;
}

Amount usual_release(const Attempt& attempt, const std::string& holder, const std::string& token) {
  const TokenShare* share = find_share(attempt, holder);
  if (share != nullptr && share->tokens.contains(token)) return share->tokens.at(token);
  const Amount own = amount_of(own_tokens(attempt), token);
  return own > Amount{} ? own : amount_of(unlent_tokens(attempt), token);
}

void reduce_shares(Attempt& attempt, const std::string& holder, const Tres& released) {
  Tres own = own_tokens(attempt);
  Tres left = released;
  const auto take_from = [&](Tres& held) {
    left = config::beyond(left, std::exchange(held, config::beyond(held, left)));
  };
  const auto take_from_shares = [&](const auto& is_chosen) {
    for (TokenShare& share : attempt.shares) {
      if (is_chosen(share.holder)) take_from(share.tokens);
    }
  };
  take_from_shares([&](const std::string& other) { return other == holder; });
  take_from(own);
  take_from_shares([](const std::string& other) { return !is_loan(other); });
  take_from_shares(is_loan);
  std::erase_if(attempt.shares, [](const TokenShare& share) { return share.tokens.empty(); });
}

bool is_done(const Attempt& attempt, uint64_t key) {
  return std::ranges::count(attempt.done_keys, key) > 0;
}

void note_done(Attempt& attempt, uint64_t key) {
  if (key == 0 || is_done(attempt, key)) return;
  if (attempt.done_keys.size() == kDoneKeysKept) attempt.done_keys.erase(attempt.done_keys.begin());
  attempt.done_keys.push_back(key);
}

void count_charges(Attempt& attempt, WallTime now) {
  const WallTime from = attempt.counted_to.value_or(attempt.claim.started);
  attempt.counted_to = std::max(from, now);
  const double seconds = std::chrono::duration<double>(*attempt.counted_to - from).count();
  for (const auto& [resource, amount] : attempt.claim.charged) {
    if (can_change(resource)) attempt.charged_seconds[resource] += amount.real() * seconds;
  }
}

Tres average_charges(Attempt attempt, WallTime ended) {
  if (!attempt.counted_to) return attempt.claim.charged;
  count_charges(attempt, ended);
  const double length = std::chrono::duration<double>(*attempt.counted_to - attempt.claim.started).count();
  if (length <= 0) return attempt.claim.charged;
  Tres average = attempt.claim.charged;
  for (const auto& [resource, seconds] : attempt.charged_seconds)
    average[resource] = amount_from(seconds / length).value_or(kLargestAmount);
  return average;
}

}  // namespace allot::submit
