// A reader for each of HTCondor's exports, which are ads as -long prints them.
#pragma once

#include "tools/migrate/exports.h"
#include "tools/migrate/site.h"

namespace allot::tools::migrate {

// condor_history, or a schedd's history file.
Status read_condor_history(const Export& file, Site& site);
// condor_q.
Status read_condor_queue(const Export& file, Site& site);
// condor_userprio.
Status read_user_priorities(const Export& file, WallTime date, Seconds half_life, Site& site);
// condor_status.
Status read_condor_machines(const Export& file, Site& site);

}  // namespace allot::tools::migrate
