#include "startd_agent/shepherd/job_hook.h"

#include <sys/stat.h>

#include "schema/posix/process.h"
#include "startd_agent/shepherd/variables.h"

namespace allot::agent {

ErrandReport run_job_hook(const std::string& command, const Order& order, const Outcome* outcome) {
  Variables variables = hook_variables(order);
  if (outcome != nullptr) {
    variables.set("ALLOT_JOB_EXIT_CODE", outcome->exit_code);
    variables.set("ALLOT_JOB_SIGNAL", outcome->signal);
  }
  umask(022);
  const Result<posix::Finished> finished = posix::run_program(
      {.words = {"/bin/sh", "-c", command}, .environment = variables.take(), .folder = "/"}, order.hooks.timeout);
  if (!finished) return {false, finished.error().message};
  return finished->succeeded() ? ErrandReport{true, finished->output} : ErrandReport{false, finished->failure()};
}

}  // namespace allot::agent
