// Reading jobs from the submit daemon as ads.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "schema/classad/ad.h"
#include "schema/jobs/job_id.h"
#include "schema/proto/queue_calls.h"
#include "tools/client/client.h"

namespace allot::tools {

// Jobs that are alike but for their procs. However many they are, they share one ad.
struct ListedJobs {
  std::string submitter;
  int64_t cluster = 0;
  ProcRange procs;
  std::shared_ptr<const classad::Ad> ad;  // has ClusterId, but neither ProcId nor GlobalJobId
  std::vector<StepRecord> steps;
  std::optional<int64_t> left_queue;  // when, if they are from the history

  // One job's whole ad, as a small overlay.
  classad::Ad job(int64_t proc) const;
  // Whether the name is that of one of them. A task's id is recognised only if the ad has ArrayBaseId.
  bool has(const JobName& name) const;
};

// Sends the request and reads all of its answers. The queue comes in order of id, and then the history, the newest
// first.
Result<std::vector<ListedJobs>> list_jobs(Client& client, ListJobs request);
// The same for one answer, such as that of WaitForJobs.
Result<std::vector<ListedJobs>> read_job_list(const JobList& list);

int64_t count_jobs(const std::vector<ListedJobs>& listing);
void for_each_job(const std::vector<ListedJobs>& listing, const std::function<void(const classad::Ad&)>& visit);

// Each operand is a job's or cluster's id, a range of jobs, or else a user. The constraints are checked, and all must
// hold.
Result<JobFilter> job_filter(const std::vector<std::string>& operands,
                             const std::vector<std::string>& constraints = {});

// Those of several ids that name no job, which the daemon's counts cannot tell.
Result<std::vector<std::string>> ids_not_in_queue(Client& client, const JobFilter& filter,
                                                  const std::vector<std::string>& operands);

}  // namespace allot::tools
