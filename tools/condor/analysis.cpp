#include "tools/condor/analysis.h"

#include "schema/base/units.h"
#include "schema/classad/old_syntax.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/blocker_text.h"

namespace allot::tools::condor {
namespace {

constexpr size_t kHoldersShown = 8;

void add_requirements(std::vector<std::string>& lines, const std::string& id, const classad::Ad& job) {
  const classad::Expr* requirements = job.find(attr::kRequirements);
  if (!requirements) return;
  lines.insert(lines.end(), {fmt::format("The Requirements expression for job {} is", id), "",
                             "    " + classad::unparse_typed(*requirements), ""});
  const std::vector<std::string> names = job.references_of(*requirements).own;
  if (names.empty()) return;
  lines.insert(lines.end(), {fmt::format("Job {} defines the following attributes:", id), ""});
  for (const auto& [name, expr] : job.flattened()) {
    if (contains(names, to_lower(name)))
      lines.push_back(fmt::format("    {} = {}", name, classad::unparse_typed(expr)));
  }
  lines.emplace_back();
}

void add_conditions(std::vector<std::string>& lines, const Explanation& explanation) {
  if (explanation.conditions.empty()) return;
  lines.insert(lines.end(), {fmt::format("Of {} machines, each condition leaves these:", explanation.machines), "",
                             "Step   Matched   Free now  Condition", "-----  --------  --------  ---------"});
  int step = 0;
  for (const MachineCondition& condition : explanation.conditions) {
    const int64_t matched = explanation.machines - condition.never;
    lines.push_back(fmt::format("{:5}  {:8}  {:8}  {}", fmt::format("[{}]", step++), matched,
                                matched - condition.not_now, condition.condition));
  }
  lines.emplace_back();
}

void add_blocker(std::vector<std::string>& lines, const Blocker& blocker) {
  lines.push_back("    " + describe(blocker) + (blocker.origin.empty() ? "" : " (set: " + blocker.origin + ")"));
  std::vector<std::string> holders;
  for (const Holder& holder : blocker.holders) {
    if (holders.size() < kHoldersShown) holders.push_back(fmt::format("{} ({})", to_string(holder.job), holder.user));
  }
  if (const int64_t more = std::ssize(blocker.holders) - std::ssize(holders) + blocker.more_holders; more > 0)
    holders.push_back(fmt::format("and {} more", more));
  if (!holders.empty()) lines.push_back("        held by " + join(holders, ", "));
}

}  // namespace

std::string analysis_text(const ListedJobs& jobs, const Explanation& explanation, bool in_detail) {
  const std::string id = fmt::format("{}.{:03}", jobs.cluster, jobs.procs.first);
  std::vector<std::string> lines = {""};
  if (in_detail) {
    add_requirements(lines, id, jobs.job(jobs.procs.first));
    add_conditions(lines, explanation);
  }
  lines.push_back(fmt::format("{}:  Job is {}. {}", id, explanation.state, explanation.summary));
  for (const Blocker& blocker : explanation.blockers) add_blocker(lines, blocker);
  if (const std::optional<std::string> reason = jobs.ad->get_string(attr::kLastRejMatchReason))
    lines.push_back("Reason for last match failure: " + *reason);
  if (explanation.place_in_line) lines.push_back(fmt::format("Place in line: {}", *explanation.place_in_line));
  if (explanation.estimated_start)
    lines.push_back("Estimated start: " + format_timestamp(*explanation.estimated_start));
  if (explanation.never) lines.emplace_back("WARNING:  As things stand, this job can never run.");
  for (const std::string& remedy : explanation.remedies) lines.push_back("Suggestion: " + remedy);
  for (const std::string& hint : explanation.hints) lines.push_back("Suggestion: " + hint);
  if (jobs.procs.count > 1)
    lines.push_back(fmt::format("The next {} job(s) of this cluster are alike.", jobs.procs.count - 1));
  std::string text;
  for (const std::string& line : lines) text += printable(line) + "\n";
  return text;
}

}  // namespace allot::tools::condor
