// HTCondor's SUBMIT_REQUIREMENT_NAME: conditions that a site sets on every job.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/proto/call.h"
#include "schema/proto/settings.h"
#include "submit/core/job/job_ad.h"

namespace allot::submit {

class SubmitRequirements {
 public:
  struct Verdict {
    std::optional<Refusal> refusal;
    std::vector<std::string> warnings;
  };

  SubmitRequirements() = default;
  explicit SubmitRequirements(const SitePolicy& policy);

  bool empty() const { return all_.empty(); }
  // The ad is as admission has filled it in. A block is judged by its first job and its last.
  Verdict judge(const Ad& job, const ProcRange& procs, WallTime now) const;
  // A job that a requirement came too late for can still be edited in what that does not read.
  Verdict judge_edit(const Ad& before, const Ad& after, const ProcRange& procs, WallTime now) const;

 private:
  struct Requirement {
    std::string name;
    classad::Expr condition;
    classad::Expr reason;
    bool only_warns = false;
  };

  static std::optional<std::string> complaint_of(const Requirement& requirement, const Ad& job, const ProcRange& procs,
                                                 WallTime now);
  static void add_complaint(Verdict& verdict, const Requirement& requirement, std::string complaint);

  std::vector<Requirement> all_;
};

}  // namespace allot::submit
