// scontrol top.
#pragma once

#include <string>
#include <vector>

#include "tools/client/client.h"

namespace allot::tools::slurm {

// Puts the jobs, in the order given, before their owner's others of the same partition, account and QoS. No other
// user's job is passed.
Status put_jobs_on_top(Client& client, const std::vector<std::string>& ids);

}  // namespace allot::tools::slurm
