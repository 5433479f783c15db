// The tables that condor_q prints.
#pragma once

#include <string>
#include <vector>

#include "tools/client/job_listing.h"

namespace allot::tools::condor {

// One row for each workflow, batch name or cluster.
void print_batches(const std::vector<ListedJobs>& listing);
// One row for each job. With `node_names`, a workflow's jobs show their nodes in place of their owner.
void print_jobs(const std::vector<ListedJobs>& listing, bool node_names);
void print_held_jobs(const std::vector<ListedJobs>& listing);
void print_running_jobs(const std::vector<ListedJobs>& listing);

// "4 jobs; 0 completed, 0 removed, 3 idle, 1 running, 0 held, 0 suspended".
std::string totals_line(const std::vector<ListedJobs>& listing);

}  // namespace allot::tools::condor
