#include "schema/jobs/token_changes.h"

#include "schema/base/text.h"
#include "schema/resources/limit_list.h"

namespace allot {
namespace {

// The job's ad is written again with each change.
constexpr size_t kLongestTokenChanges = 2048;
constexpr std::string_view kChangesLeftOff = "...";

}  // namespace

std::string with_token_change(std::string text, const HeldTokens& change) {
  if (std::string_view(text).substr(text.rfind(';') + 1) == kChangesLeftOff) return text;
  if (!text.empty()) text += ';';
  if (text.size() > kLongestTokenChanges) return text.append(kChangesLeftOff);
  if (change.asked < change.from) text += fmt::format("{}-", change.asked.count());
  return text + fmt::format("{}={}", change.from.count(), format_limit_list(change.tokens));
}

Result<TokenTimeline> parse_token_changes(std::string_view text) {
  TokenTimeline timeline;
  for (const std::string& item : split_list(text, ";")) {
    timeline.cut_short = item == kChangesLeftOff;
    if (timeline.cut_short) break;
    const std::vector<std::string_view> sides = split_exact(item, '=');
    const std::vector<std::string_view> times = split_exact(sides.front(), '-');
    const std::optional<int64_t> asked = parse_integer(times.front());
    const std::optional<int64_t> from = parse_integer(times.back());
    if (sides.size() != 2 || times.size() > 2 || !asked || !from || *asked > *from)
      return fail("'{}' is not a change of tokens", printable(item));
    ALLOT_ASSIGN(Tres tokens, parse_limit_list(sides.back()));
    timeline.steps.push_back({Millis{*asked}, Millis{*from}, std::move(tokens)});
  }
  return timeline;
}

}  // namespace allot
