// Licenses= on jobs that are running.
#pragma once

#include <functional>
#include <vector>

#include "tools/client/client.h"
#include "tools/slurm/jobs/job_row.h"

namespace allot::tools::slurm {

// Has `send` make the edit. If it names licences, each running job first borrows what it lacks of them, and the edit
// then makes that its own. So where one cannot have them now, or the edit is refused, nothing changes.
Status edit_with_licences(Client& client, const std::vector<const JobRow*>& jobs, const AdText& edits,
                          const std::function<Status(ActOnJobs)>& send);

}  // namespace allot::tools::slurm
