#include "startd_agent/service/health_check.h"

#include <memory>
#include <utility>

#include "schema/posix/process.h"

namespace allot::agent {

void HealthCheck::set_hooks(const HookSettings& hooks) {
  if (std::exchange(hooks_, hooks) != hooks && !checking_) check();
}

void HealthCheck::check() {
  timer_.cancel();
  if (hooks_.health_check.empty()) return;
  checking_ = true;
  std::vector<std::string> environment = posix::current_environment();
  environment.insert(environment.begin(), {"ALLOT_MACHINE=" + machine_, "SLURMD_NODENAME=" + machine_});
  const posix::Program program{{"/bin/sh", "-c", hooks_.health_check}, environment, "/"};
  const auto failure = std::make_shared<std::string>();
  loop_.in_background(
      [program, failure, timeout = hooks_.timeout] {
        const Result<posix::Finished> finished = posix::run_program(program, timeout);
        if (!finished || !finished->succeeded()) *failure = finished ? finished->failure() : finished.error().message;
      },
      [this, failure, checked = hooks_.health_check] {
        checking_ = false;
        if (checked != hooks_.health_check) return check();
        if (!failure->empty()) on_failure_("the health check " + *failure);
        if (hooks_.health_check_interval > Seconds{0}) timer_.start(hooks_.health_check_interval, [this] { check(); });
      });
}

}  // namespace allot::agent
