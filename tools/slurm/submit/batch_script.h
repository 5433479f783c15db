// A job script and its #SBATCH lines.
#pragma once

#include <string>
#include <vector>

#include "tools/slurm/submit/job_options.h"

namespace allot::tools::slurm {

struct BatchScript {
  std::string text;  // as it is to run: with LF line ends and no byte-order mark
  std::vector<PlacedOption> options;
  std::vector<std::string> warnings;  // "NAME:LINE: a sentence"
  std::string foreign_directive;      // a warning about its first #PBS or #BSUB line
};

// Directives count up to the first command. `name` is for messages.
Result<BatchScript> read_batch_script(std::string text, const std::string& name);

}  // namespace allot::tools::slurm
