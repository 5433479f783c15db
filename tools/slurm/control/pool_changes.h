// What scontrol does to machines, partitions and reservations.
#pragma once

#include <string>
#include <vector>

#include "schema/proto/account_calls.h"
#include "schema/proto/pool_calls.h"
#include "tools/client/client.h"
#include "tools/slurm/conventions.h"

namespace allot::tools::slurm {

Status update_nodes(Client& client, const std::vector<Assignment>& words);
// The words of `scontrol reboot`, or with MachineAction::cancel_reboot only the machines.
Status reboot_nodes(Client& client, MachineAction action, const std::vector<std::string>& words);
Status update_partition(Client& client, const std::vector<Assignment>& words);
// `words` are Key=value, as they were typed.
Status edit_reservation(Client& client, EditVerb verb, const std::vector<std::string>& words);

}  // namespace allot::tools::slurm
