// The one program behind `allot` and every borrowed command name.
#include <iterator>
#include <vector>

#include "tools/accounts/commands.h"
#include "tools/cli/dispatch.h"
#include "tools/condor/commands.h"
#include "tools/native/commands.h"
#include "tools/pool/commands.h"
#include "tools/simulate/commands.h"
#include "tools/slurm/commands.h"

namespace {

using allot::tools::Command;

std::vector<Command> all_commands() {
  const std::vector<std::vector<Command> (*)()> lists = {
      // One line for each folder of commands.
      allot::tools::condor_commands,  allot::tools::pool_commands,   allot::tools::slurm_commands,
      allot::tools::account_commands, allot::tools::native_commands, allot::tools::simulate_commands,
  };
  std::vector<Command> commands;
  for (const auto list : lists) {
    std::vector<Command> more = list();
    commands.insert(commands.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
  }
  return commands;
}

}  // namespace

int main(int argc, char** argv) {
  return allot::tools::dispatch(all_commands, {argv, argv + argc});
}
