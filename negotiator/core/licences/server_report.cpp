#include "negotiator/core/licences/server_report.h"

#include "schema/base/text.h"

namespace allot::negotiator {

std::optional<int64_t> seat_count(std::string_view word) {
  constexpr int64_t kMostSeats = 10'000'000'000;
  const std::optional<int64_t> count = parse_integer(word);
  return count && *count >= 0 && *count <= kMostSeats ? count : std::nullopt;
}

std::string report_text(std::string_view text) {
  constexpr size_t kLongestText = 255;
  text = trim(text);
  if (text.size() > 1 && text.starts_with('"') && text.ends_with('"')) text = text.substr(1, text.size() - 2);
  return printable(text.substr(0, kLongestText));
}

bool mentions(std::string_view text, std::string_view words) {
  return text.find(words) != std::string_view::npos;
}

}  // namespace allot::negotiator
