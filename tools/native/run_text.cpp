#include "tools/native/run_text.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/base/units.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

constexpr size_t kWidestErrorLine = 200;

std::string span_in_words(WallTime from, WallTime until) {
  return format_brief_duration(std::chrono::floor<Seconds>(std::max(until - from, Millis{0})));
}

std::string places_and_times(const JobRun& run, WallTime now) {
  Table rows = {{run.ended ? "Ran on:" : "Runs on:", run.machines},
                {"Submitted:", brief_date(run.submitted, now)},
                {"Started:",
                 fmt::format("{}, {} later{}", brief_date(run.started, now), span_in_words(run.submitted, run.started),
                             run.attempt > 1 ? fmt::format(" (attempt {})", run.attempt) : "")}};
  if (run.ended) rows.push_back({"Ended:", brief_date(*run.ended, now)});
  if (!run.output.empty()) rows.push_back({"Output:", run.output + (run.error == run.output ? " (errors too)" : "")});
  if (!run.error.empty() && run.error != run.output) rows.push_back({"Errors:", run.error});
  return plain_table(rows);
}

}  // namespace

std::string run_text(const JobRun& run, std::string_view errors, WallTime now) {
  std::string text = "\n" + places_and_times(run, now);
  text += fmt::format("\nUsed{}{}:\n", run.ended ? "" : " so far",
                      run.measured ? ", as last measured at " + brief_date(*run.measured, now) : "");
  for (const UseOfRequest& use : run.use) text += fmt::format("  {}\n", printable(use.text));
  if (!trim(errors).empty()) {
    text += fmt::format("\nThe last lines of its {}:\n", run.error == run.output ? "output" : "errors");
    if (errors.ends_with('\n')) errors.remove_suffix(1);
    for (std::string_view line : split_exact(errors, '\n')) {
      // A progress bar draws itself again after each carriage return.
      while (line.ends_with('\r')) line.remove_suffix(1);
      std::string shown(line.substr(line.rfind('\r') + 1));
      std::replace(shown.begin(), shown.end(), '\t', ' ');
      text += fmt::format("  | {}\n", shortened(printable(shown), kWidestErrorLine));
    }
  }
  if (!run.advice.empty()) text += "\nNext time:\n";
  for (const std::string& advice : run.advice) text += fmt::format("  - {}\n", printable(advice));
  return text;
}

}  // namespace allot::tools::native
