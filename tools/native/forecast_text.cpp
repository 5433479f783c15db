#include "tools/native/forecast_text.h"

#include "schema/base/text.h"
#include "schema/base/units.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

std::string estimate_lines(const Explanation& explanation, WallTime now) {
  const std::optional<WallTime>& latest = explanation.estimated_start;
  std::string text;
  if (explanation.place_in_line) text += fmt::format("Place in line: {}\n", *explanation.place_in_line);
  if (latest)
    text +=
        fmt::format("Estimated start: {}{}\n", date_and_distance(*latest, now), latest > now ? " at the latest" : "");
  if (!latest && !explanation.no_estimate.empty() && !explanation.never)
    text += fmt::format("No latest start: {}\n", printable(explanation.no_estimate));
  if (explanation.likely_start && explanation.likely_start != latest)
    text += fmt::format("Likely start: {}\n", date_and_distance(*explanation.likely_start, now));
  return text;
}

// Those that give the same start stand together beneath it.
std::string remedy_lines(const std::vector<Remedy>& remedies, WallTime now) {
  std::string text;
  std::string last;
  for (const Remedy& remedy : remedies) {
    const std::string start = remedy.at_once ? "at once"
                              : remedy.start ? "by " + date_and_distance(*remedy.start, now)
                                             : "in its turn, at no known time";
    if (start != last) text += fmt::format("  {}:\n", last = start);
    text += fmt::format("    - {}{}\n", printable(remedy.change),
                        remedy.command.empty() ? "" : ": " + printable(remedy.command));
  }
  return text;
}

std::string list_under(const char* heading, const std::vector<std::string>& items) {
  std::string text = items.empty() ? "" : fmt::format("\n{}:\n", heading);
  for (const std::string& item : items) text += fmt::format("  - {}\n", printable(item));
  return text;
}

}  // namespace

std::string date_and_distance(WallTime time, WallTime now) {
  if (time <= now) return "any moment now";
  return fmt::format("{}, in {}", brief_date(time, now), format_brief_duration(std::chrono::ceil<Seconds>(time - now)));
}

std::string forecast_lines(const Explanation& explanation, WallTime now) {
  std::string text = estimate_lines(explanation, now);
  if (!text.empty()) text.insert(0, "\n");
  if (explanation.tried.empty()) {
    text += list_under("What would let it start", explanation.remedies);
  } else {
    text += "\nWhat would let it start:\n" + remedy_lines(explanation.tried, now);
  }
  return text + list_under("No one change was found that is enough. At the least", explanation.hints);
}

}  // namespace allot::tools::native
