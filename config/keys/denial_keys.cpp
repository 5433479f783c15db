// The exit codes that mean that a licence server denied a job its checkout, and what follows them.
#include <algorithm>

#include "config/keys/sections.h"
#include "schema/resources/limit_list.h"

namespace allot::config {
namespace {

constexpr std::string_view kDeniedCodesEnding = "_LIMIT_DENIED_CODES";
constexpr int64_t kHighestExitCode = 255;

// "3, 40-45", or "none".
Result<ExitCodes> read_exit_codes(std::string_view text) {
  ExitCodes read;
  if (iequals(without_quotes(text), "none")) return read;
  for (const std::string& item : split_list(without_quotes(text), ",; \t")) {
    const size_t dash = item.find('-');
    const std::optional<int64_t> first = parse_integer(item.substr(0, dash));
    const std::optional<int64_t> last = dash == std::string::npos ? first : parse_integer(item.substr(dash + 1));
    if (!first || !last || *first < 1 || *first > *last || *last > kHighestExitCode) {
      return fail("'{}' is not an exit code from 1 to {}, or a range of them such as 40-45", printable(item),
                  kHighestExitCode);
    }
    for (auto code = static_cast<int32_t>(*first); code <= *last; ++code) {
      if (std::ranges::count(read.codes, code) == 0) read.codes.push_back(code);
    }
  }
  return read;
}

Result<std::optional<int64_t>> read_denial_retries(std::string_view text) {
  if (iequals(text, "unlimited")) return std::optional<int64_t>{};
  ALLOT_ASSIGN(const int64_t retries, read_count(text));
  return std::optional(retries);
}

void read_denied_codes(Loading& loading, const std::string& token, const Macro& macro) {
  TokenSettings& tokens = loading.settings().tokens;
  loading.apply(macro, [&](std::string_view text) -> Status {
    if (!is_token_name(token))
      return fail("'{}' is not a limit's name; use letters, digits and _ . - @ +", printable(token));
    return into(tokens.denials.codes[token], read_exit_codes)(text);
  });
  if (token_limit(loading.settings(), token) != nullptr) return;
  std::vector<std::string> known;
  known.reserve(tokens.limits.size());
  for (const auto& entry : tokens.limits) known.push_back(entry.first);
  loading.warn(macro.origin,
               fmt::format("{} is for {}, which has no limit{}", macro.name, token, suggestion(token, known)));
}

}  // namespace

void read_denial_keys(Loading& loading) {
  DenialSettings& denials = loading.settings().tokens.denials;
  loading.apply({{"LIMIT_DENIED_CODES", into(denials.default_codes, read_exit_codes)},
                 {"LIMIT_DENIED_PAUSE", into(denials.first_pause, read_interval)},
                 {"LIMIT_DENIED_MAX_PAUSE", into(denials.longest_pause, read_interval)},
                 {"LIMIT_DENIED_RETRIES", into(denials.retries, read_denial_retries)}},
                "NEGOTIATOR");
  for (const auto& [key, macro] : loading.assignments("NEGOTIATOR")) {
    if (iends_with(key, kDeniedCodesEnding))
      read_denied_codes(loading, to_lower(key.substr(0, key.size() - kDeniedCodesEnding.size())), *macro);
  }
}

}  // namespace allot::config
