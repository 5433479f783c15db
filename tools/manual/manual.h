// `allot manual`, with which the build makes man pages and bash completion from the commands' own rows.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/command.h"

namespace allot::tools {

Command manual_command();

// The page allot-NAME(1). A borrowed name has the prefix too, so that it never replaces Slurm's or HTCondor's page.
std::string man_page(const Command& command);
// allot(1).
std::string overview_man_page(const std::vector<Command>& commands);
// A daemon's page in section 8, from what its --help prints.
std::string daemon_man_page(std::string_view program, std::string_view summary, std::string_view help);

std::string bash_completion(const std::vector<Command>& commands);

}  // namespace allot::tools
