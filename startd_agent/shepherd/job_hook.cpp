#include "startd_agent/shepherd/job_hook.h"

#include <sys/stat.h>

#include "schema/posix/hook.h"
#include "startd_agent/shepherd/variables.h"

namespace allot::agent {

SubprocessResult run_job_hook(const std::vector<std::string>& commands, const Order& order, const Outcome* outcome) {
  Variables variables = hook_variables(order);
  if (outcome != nullptr) {
    variables.set("ALLOT_JOB_EXIT_CODE", outcome->exit_code);
    variables.set("ALLOT_JOB_SIGNAL", outcome->signal);
  }
  umask(022);
  const Result<std::string> output = posix::run_hook(commands, variables.take(), order.hooks.timeout);
  return output ? SubprocessResult{true, *output} : SubprocessResult{false, output.error().message};
}

}  // namespace allot::agent
