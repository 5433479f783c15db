#include "negotiator/core/licences/probe_report.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::negotiator {
namespace {

// The 3 of "(Total of 10 licenses issued;  Total of 3 licenses in use)".
std::optional<Amount> seats_in_use(std::string_view figures) {
  const std::vector<std::string> words = split_list(figures, " \t();");
  for (size_t at = 2; at + 1 < words.size(); ++at) {
    if (words[at] != "in" || words[at + 1] != "use") continue;
    // Some versions say "3 floating non-reserved licenses in use".
    for (size_t before = at; before-- > 0 && words[before] != "issued";) {
      if (const auto seats = parse_amount(words[before])) return seats;
    }
  }
  return std::nullopt;
}

}  // namespace

Result<Amount> seats_outside(std::string_view token, std::string_view output, Amount held) {
  constexpr std::string_view kFeature = "Users of ";
  if (const auto seats = parse_amount(trim(output))) return *seats;
  std::vector<std::string> others;
  std::optional<Amount> in_use;
  for (const std::string& line : split_list(output, "\r\n")) {
    const size_t colon = line.find(':');
    if (!line.starts_with(kFeature) || colon == std::string::npos) continue;
    const std::string feature = line.substr(kFeature.size(), colon - kFeature.size());
    if (!iequals(feature, token)) {
      others.push_back(feature);
    } else if (const auto seats = seats_in_use(std::string_view(line).substr(colon + 1))) {
      in_use = in_use.value_or(Amount{}) + *seats;  // one line for each licence server
    } else {
      return fail("its report gives no count for {}: {}", feature, printable(line.substr(0, 200)));
    }
  }
  if (in_use) return std::max(Amount{}, *in_use - held);
  if (!others.empty()) return fail("its report has no feature named {}{}", token, suggestion(token, others));
  if (trim(output).empty()) return fail("it printed nothing");
  return fail("it printed neither a number nor an lmstat report: \"{}\"", printable(trim(output).substr(0, 80)));
}

}  // namespace allot::negotiator
