// A reader for each of Slurm's exports.
#pragma once

#include "tools/migrate/exports.h"
#include "tools/migrate/site.h"

namespace allot::tools::migrate {

// `sacctmgr -P show qos`.
Status read_qos_table(const Export& file, Site& site);
// `scontrol show reservation` and `scontrol show licenses`.
Status read_reservations(const Export& file, Site& site);
Status read_remote_licences(const Export& file, Site& site);
// `scontrol show assoc_mgr`. The QoS and the accounts must have been read.
Status read_association_usage(const Export& file, WallTime date, Site& site);
// `sacct -P`, with any delimiter.
Status read_job_table(const Export& file, Site& site);

}  // namespace allot::tools::migrate
