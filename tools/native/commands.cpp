#include "tools/native/commands.h"

namespace allot::tools {

std::vector<Command> native_commands() {
  using namespace native;
  return {submit_command(), native::run_command(), queue_command(),  history_command(),  status_command(),
          why_command(),    logs_command(),        wait_command(),   limits_command(),   report_command(),
          top_command(),    web_command(),         remove_command(), hold_command(),     release_command(),
          edit_command(),   token_command(),       check_command(),  reconfig_command(), drain_command(),
          resume_command(), forget_command()};
}

}  // namespace allot::tools
