// What only the negotiator knows about jobs that wait: their priority, and when they may start.
#pragma once

#include <vector>

#include "schema/proto/report.h"
#include "tools/slurm/jobs/job_row.h"

namespace allot::tools::slurm {

// For each row, the group that it waits in, or null.
std::vector<const GroupPriority*> groups_of(const std::vector<JobRow>& rows, const PriorityList& priorities);

// Where the negotiator cannot say, these leave the rows as they are: the queue is listed even while it is away.
void add_priorities(Client& client, std::vector<JobRow>& rows);
// A row has its first job's, unless `for_each_task` has it cut where the starts differ.
void add_expected_starts(Client& client, std::vector<JobRow>& rows, bool for_each_task = false);

}  // namespace allot::tools::slurm
