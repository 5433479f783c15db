#include "tools/native/wording.h"

#include <algorithm>

#include "schema/base/units.h"
#include "schema/resources/amount.h"

namespace allot::tools::native {

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shortened(const std::string& text, size_t width) {
  constexpr std::string_view kEllipsis = "...";
  size_t characters = 0;
  size_t kept_bytes = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if ((text[i] & 0xC0) == 0x80) continue;  // within a UTF-8 character
    if (characters + kEllipsis.size() <= width) kept_bytes = i;
    if (++characters > width) return text.substr(0, kept_bytes) + std::string(kEllipsis);
  }
  return text;
}

std::string brief_date(WallTime time, WallTime now) {
  constexpr size_t kDayLength = 10;
  const std::string full = format_timestamp(time);
  const std::string day = full.substr(0, kDayLength);
  return format_timestamp(now).starts_with(day) ? full.substr(kDayLength + 1)
                                                : day + " " + full.substr(kDayLength + 1, 5);
}

std::string resource_figure(std::string_view resource, Amount amount) {
  if (amount == kLargestAmount) return "unlimited";
  if (resource == "seconds") return format_duration(Seconds{amount.floor()});
  if (resource != "mem" && resource != "disk") return to_string(amount);
  const double mebibytes = resource == "mem" ? amount.real() : amount.real() / 1024;
  if (mebibytes < 1024) return amount.ticks == 0 ? "0" : fmt::format("{:.4g}M", mebibytes);
  return mebibytes < 1024 * 1024 ? fmt::format("{:.4g}G", mebibytes / 1024)
                                 : fmt::format("{:.4g}T", mebibytes / 1024 / 1024);
}

Table without_empty_columns(Table rows) {
  for (size_t column = rows.size() > 1 ? rows.front().size() : 0; column-- > 0;) {
    if (std::any_of(rows.begin() + 1, rows.end(), [&](const auto& row) { return !row.at(column).empty(); })) continue;
    for (auto& row : rows) row.erase(row.begin() + static_cast<ptrdiff_t>(column));
  }
  return rows;
}

std::string compact_table(Table rows) {
  return plain_table(without_empty_columns(std::move(rows)));
}

}  // namespace allot::tools::native
