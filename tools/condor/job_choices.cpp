#include "tools/condor/job_choices.h"

#include "tools/client/job_listing.h"

namespace allot::tools::condor {

Result<std::vector<JobChoice>> job_choices(const std::vector<std::string>& operands,
                                           const std::vector<std::string>& constraints, bool all) {
  if (all && !operands.empty()) return fail("-all cannot be given with a job or user");
  const std::string matching =
      constraints.empty() ? "" : fmt::format(" matching constraint ({})", join(constraints, ") && ("));
  std::vector<JobChoice> choices;
  if (operands.empty()) {
    if (!all && constraints.empty()) return fail("name a job, a cluster or a user, or give -constraint or -all");
    ALLOT_ASSIGN(JobFilter filter, job_filter({}, constraints));
    choices.push_back({.filter = std::move(filter), .group = matching});
  }
  for (const std::string& operand : operands) {
    JobChoice& choice = choices.emplace_back();
    ALLOT_ASSIGN(choice.filter, job_filter({operand}, constraints));
    if (choice.filter.ids.empty()) {
      choice.group = fmt::format(" of user \"{}\"{}", operand, matching);
    } else if (const JobSelector& id = choice.filter.ids.front(); id.procs.empty()) {
      choice.group = fmt::format(" in cluster {}{}", id.cluster, matching);
    } else if (id.procs.front().count > 1) {
      choice.group = fmt::format(" in {}{}", operand, matching);
    } else {
      choice.job = fmt::format("{}.{}", id.cluster, id.procs.front().first);
    }
  }
  return choices;
}

}  // namespace allot::tools::condor
