// The one program behind `allot` and every borrowed command name.
#include "tools/accounts/commands.h"
#include "tools/cli/dispatch.h"
#include "tools/condor/commands.h"
#include "tools/migrate/commands.h"
#include "tools/native/commands.h"
#include "tools/pool/commands.h"
#include "tools/simulate/commands.h"
#include "tools/slurm/commands.h"

int main(int argc, char** argv) {
  using namespace allot::tools;
  // One list for each folder of commands.
  return dispatch({condor_commands, pool_commands, slurm_commands, account_commands, native_commands, simulate_commands,
                   migrate_commands},
                  {argv, argv + argc});
}
