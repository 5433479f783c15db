#include "tools/condor/log_follower.h"

#include <vector>

#include <fmt/format.h>

#include "schema/base/text.h"

namespace allot::tools::condor {

std::string LogFollower::feed(std::string_view bytes) {
  std::string changes;
  partial_line_ += bytes;
  const size_t whole = partial_line_.rfind('\n') + 1;
  for (const std::string_view line : split_exact(std::string_view(partial_line_).substr(0, whole), '\n')) {
    if (line.starts_with("...")) {
      changes += take_event(heading_);
      heading_.clear();
    } else if (heading_.empty()) {
      heading_ = trim(line);
    }
  }
  partial_line_.erase(0, whole);
  return changes;
}

// A heading starts "005 (012.003.000)".
std::string LogFollower::take_event(std::string_view heading) {
  const std::vector<std::string> fields = split_list(heading.substr(0, heading.find(')')), " (.");
  if (fields.size() != 4) return "";
  const JobId job{parse_integer(fields[1]).value_or(-1), parse_integer(fields[2]).value_or(-1)};
  if (only_ && (only_->cluster != job.cluster || only_->proc.value_or(job.proc) != job.proc)) return "";
  const auto change = [&](std::string_view state) { return fmt::format("{} {}\n", to_string(job), state); };
  const std::string& code = fields[0];
  if (code == "000") {
    unfinished_.insert(job);
    return change("submitted");
  }
  if (code == "005" || code == "009") {
    unfinished_.erase(job);
    ++ended_;
    return change(code == "005" ? "completed" : "aborted");
  }
  return code == "001" ? change("executing") : code == "012" ? change("held") : code == "013" ? change("released") : "";
}

}  // namespace allot::tools::condor
