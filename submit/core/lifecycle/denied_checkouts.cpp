#include "submit/core/lifecycle/denied_checkouts.h"

#include <algorithm>

#include "config/rules/held_tokens.h"
#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::submit {
namespace {

bool means_denied(const Settings& settings, const std::string& token, int32_t exit_code) {
  const DenialSettings& denials = settings.tokens.denials;
  const auto own = denials.codes.find(token);
  return std::ranges::count((own != denials.codes.end() ? own->second : denials.default_codes).codes, exit_code) > 0;
}

}  // namespace

void note_loan_ended(const Settings& settings, Attempt& attempt, const Tres& lent, int32_t exit_code) {
  for (const auto& entry : lent) {
    const std::string token = entry.first.substr(kTokenPrefix.size());
    if (means_denied(settings, token, exit_code) && !contains(attempt.denied_tokens, token))
      attempt.denied_tokens.push_back(token);
  }
}

std::optional<std::string> denial_of(const Settings& settings, const Attempt& attempt, int32_t exit_code) {
  std::vector<std::string> tokens = attempt.denied_tokens;
  for (const auto& entry : config::tokens_in(attempt.claim.charged)) {
    if (std::string token = entry.first.substr(kTokenPrefix.size()); !contains(tokens, token))
      tokens.push_back(std::move(token));
  }
  std::erase_if(tokens, [&](const std::string& token) { return !means_denied(settings, token, exit_code); });
  if (tokens.empty()) return std::nullopt;
  return fmt::format("its checkout of {} was denied (exit code {})", join(tokens, " or "), exit_code);
}

bool begin_pause(const Settings& settings, Ad& job, WallTime now) {
  const DenialSettings& denials = settings.tokens.denials;
  const int64_t earlier = number_of(job, attr::kNumDenials);
  if (denials.retries && earlier >= *denials.retries) return false;
  Seconds pause = denials.first_pause;
  for (int64_t doubled = 0; doubled < earlier && pause < denials.longest_pause; ++doubled) pause *= 2;
  job.set(attr::kNumDenials, earlier + 1);
  job.set(attr::kDeniedUntil, unix_seconds(std::chrono::ceil<Seconds>(now) + std::min(pause, denials.longest_pause)));
  return true;
}

}  // namespace allot::submit
