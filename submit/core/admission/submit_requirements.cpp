#include "submit/core/admission/submit_requirements.h"

#include <algorithm>

#include "schema/base/clock.h"
#include "schema/classad/evaluate.h"
#include "schema/jobs/job_id.h"
#include "submit/core/base/proc_ranges.h"

namespace allot::submit {
namespace {

// The submit daemon is MY, and a bare name that it lacks is the job's.
classad::Value value_for_job(const classad::Expr& expr, const Ad& job, WallTime now) {
  static const Ad daemon;
  return classad::evaluate(expr, {.my = &daemon, .target = &job, .now = unix_seconds(now)});
}

}  // namespace

SubmitRequirements::SubmitRequirements(const SitePolicy& policy) {
  const auto parsed = [](const std::string& text) {
    Result<classad::Expr> expr = classad::Expr::parse(text);
    return expr ? *std::move(expr) : classad::Expr();
  };
  for (const SubmitRequirement& one : policy.requirements)
    all_.push_back({one.name, parsed(one.condition), parsed(one.reason), one.only_warns});
}

std::optional<std::string> SubmitRequirements::complaint_of(const Requirement& requirement, const Ad& job,
                                                            const ProcRange& procs, WallTime now) {
  Ad one = job;
  for (const int64_t proc : {procs.first, last_proc(procs)}) {
    one.set(attr::kProcId, proc);
    const classad::Value met = value_for_job(requirement.condition, one, now);
    if (met.is_true()) continue;
    const classad::Value reason = value_for_job(requirement.reason, one, now);
    if (reason.as_string() != nullptr) return *reason.as_string();
    return fmt::format("the job does not meet the site's submit requirement {}: {} is {}", requirement.name,
                       requirement.condition.unparse(), met.display());
  }
  return std::nullopt;
}

void SubmitRequirements::add_complaint(Verdict& verdict, const Requirement& requirement, std::string complaint) {
  if (requirement.only_warns) {
    verdict.warnings.push_back(std::move(complaint));
  } else if (!verdict.refusal) {
    verdict.refusal = Refusal{std::move(complaint)};
  }
}

SubmitRequirements::Verdict SubmitRequirements::judge(const Ad& job, const ProcRange& procs, WallTime now) const {
  Verdict verdict;
  for (const Requirement& requirement : all_) {
    if (auto complaint = complaint_of(requirement, job, procs, now))
      add_complaint(verdict, requirement, *std::move(complaint));
  }
  return verdict;
}

SubmitRequirements::Verdict SubmitRequirements::judge_edit(const Ad& before, const Ad& after, const ProcRange& procs,
                                                           WallTime now) const {
  Verdict verdict;
  const auto is_unchanged = [&](const std::string& name) { return before.get(name) == after.get(name); };
  for (const Requirement& requirement : all_) {
    auto complaint = complaint_of(requirement, after, procs, now);
    if (!complaint) continue;
    const classad::References read = Ad().references_of(requirement.condition);
    if (!read.incomplete && std::ranges::all_of(read.target, is_unchanged) &&
        complaint_of(requirement, before, procs, now))
      continue;
    add_complaint(verdict, requirement, *std::move(complaint));
  }
  return verdict;
}

}  // namespace allot::submit
