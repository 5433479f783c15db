// The jobs that a command's options choose, as a filter that the submit daemon applies.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/command.h"
#include "tools/slurm/job_names.h"
#include "tools/slurm/jobs/job_row.h"

namespace allot::tools::slurm {

// How long after its end squeue and scontrol still know of a job, as with Slurm's MinJobAge.
inline constexpr Seconds kRecentlyEnded{300};

struct JobChoice {
  std::vector<NamedJob> named;
  std::vector<std::string> users;
  std::vector<std::string> conditions;  // ClassAd expressions, which must all hold

  // Reads whichever the command has of user, me, name, partition, account, qos, nodelist, reservation, licenses and
  // wckey. `ids` are lists of job names.
  static Result<JobChoice> from(const Arguments& arguments, const std::vector<std::string>& ids);

  void require_names(const std::vector<std::string>& names);
  void require_states(const std::vector<const JobState*>& states);
  JobFilter filter() const;
  // Of a job that the filter chose, whether this step is meant, or with none the job itself.
  bool takes(const JobRow& job, std::optional<int32_t> step) const;
};

// By name or by code, in any letter case. `all` gives every state.
Result<std::vector<const JobState*>> parse_states(const std::vector<std::string>& words);

// Lists the chosen jobs. `request` says from where; its filter and attributes are filled in here.
Result<std::vector<JobRow>> fetch_rows(Client& client, const JobChoice& choice, ListJobs request,
                                       const ShownText& shown = {});

}  // namespace allot::tools::slurm
