// A site's hook: commands for /bin/sh, any of which may begin with a pattern of programs.
#pragma once

#include <string>
#include <vector>

#include "schema/base/result.h"
#include "schema/base/values.h"

namespace allot::posix {

// In the order of their bytes. A folder's name ends in '/'.
std::vector<std::string> paths_matching(const std::string& pattern);

// Runs the commands in order, and the programs of a pattern from z to a, as Slurm does, until one fails. Blocks for
// `timeout` at most. Returns what they printed. An error follows the hook's name: "exited with 1: no disk".
Result<std::string> run_hook(const std::vector<std::string>& commands, const std::vector<std::string>& environment,
                             Millis timeout);

}  // namespace allot::posix
