#include "tools/native/explanation_text.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/blocker_text.h"
#include "tools/native/forecast_text.h"
#include "tools/native/pool_tables.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

std::string blocker_lines(const Blocker& blocker, WallTime now) {
  std::string text = fmt::format("  - {}\n", printable(describe(blocker)));
  if (!blocker.origin.empty()) text += fmt::format("      set: {}\n", printable(blocker.origin));
  if (!blocker.holders.empty()) {
    text += fmt::format("      held by: {}{}\n", printable(holders_in_words(blocker.holders)),
                        blocker.more_holders > 0 ? ", and by " + counted(blocker.more_holders, "other job") : "");
  }
  WallTime first_end = WallTime::max();
  for (const Holder& holder : blocker.holders) first_end = std::min(first_end, holder.ends.value_or(first_end));
  if (first_end != WallTime::max() && blocker.more_holders == 0)
    text += fmt::format("      the first time limit runs out: {}\n", date_and_distance(first_end, now));
  return text;
}

bool blockers_add_to_summary(const Explanation& explanation) {
  return std::any_of(explanation.blockers.begin(), explanation.blockers.end(), [&](const Blocker& blocker) {
    return !blocker.origin.empty() || !blocker.holders.empty() ||
           explanation.summary.find(describe(blocker)) == std::string::npos;
  });
}

std::string condition_lines(const Explanation& explanation) {
  Table rows = {{"", "", "FOR GOOD", "FOR NOW"}};
  for (const MachineCondition& condition : explanation.conditions) {
    if (condition.never + condition.not_now == 0) continue;
    rows.push_back({"", condition.condition, std::to_string(condition.never), std::to_string(condition.not_now)});
  }
  return rows.size() == 1 ? ""
                          : fmt::format("\nOf {}, each of these rules out:\n{}",
                                        counted(explanation.machines, "machine"), plain_table(rows));
}

}  // namespace

std::string explanation_text(const Explanation& explanation, JobId job, WallTime now) {
  std::string text =
      fmt::format("Job {} ({}): {}\n", to_string(job), printable(explanation.state), printable(explanation.summary));
  if (explanation.never && explanation.summary.find("never") == std::string::npos)
    text += "It can never run as the job and the pool now are.\n";
  if (blockers_add_to_summary(explanation)) {
    text += "\nIn its way:\n";
    for (const Blocker& blocker : explanation.blockers) text += blocker_lines(blocker, now);
  }
  text += condition_lines(explanation);
  return text + forecast_lines(explanation, now);
}

}  // namespace allot::tools::native
