// The columns of sacct.
#pragma once

#include <vector>

#include "schema/proto/settings.h"
#include "tools/slurm/jobs/job_row.h"
#include "tools/slurm/layout.h"

namespace allot::tools::slurm {

struct AccountingStyle {
  std::string cluster_name;
  AccountingSettings accounting{.tracks_all = true};
  char unit = 0;             // --units
  bool unconverted = false;  // --noconvert: what was asked for is in MiB, and what was measured in bytes
};

struct AccountingRow {
  const AccountingStyle* style = nullptr;
  const JobRow* job = nullptr;
  const StepRecord* step = nullptr;  // null on the job's own row
};

const std::vector<Field<AccountingRow>>& accounting_fields();

}  // namespace allot::tools::slurm
