#include "startd_agent/service/health_check.h"

#include <memory>
#include <utility>

#include "schema/posix/hook.h"
#include "schema/posix/process.h"

namespace allot::agent {

void HealthCheck::set_hooks(const HookSettings& hooks) {
  if (std::exchange(hooks_, hooks) != hooks && !checking_) check();
}

std::vector<std::string> HealthCheck::hook_environment() const {
  std::vector<std::string> environment = posix::current_environment();
  environment.insert(environment.begin(), {"ALLOT_MACHINE=" + machine_, "SLURMD_NODENAME=" + machine_});
  return environment;
}

void HealthCheck::reboot() {
  const auto ran = std::make_shared<Result<std::string>>();
  loop_.in_background([environment = hook_environment(), ran,
                       hooks = hooks_] { *ran = posix::run_hook({hooks.reboot}, environment, hooks.timeout); },
                      [this, ran] {
                        if (!*ran) on_failure_("the RebootProgram " + ran->error().message);
                      });
}

void HealthCheck::check() {
  timer_.cancel();
  if (hooks_.health_check.empty()) return;
  checking_ = true;
  const auto failure = std::make_shared<std::string>();
  loop_.in_background(
      [environment = hook_environment(), failure, hooks = hooks_] {
        const Result<std::string> ran = posix::run_hook(hooks.health_check, environment, hooks.timeout);
        if (!ran) *failure = ran.error().message;
      },
      [this, failure, checked = hooks_.health_check] {
        checking_ = false;
        if (checked != hooks_.health_check) return check();
        if (!failure->empty()) on_failure_("the health check " + *failure);
        if (hooks_.health_check_interval > Seconds{0}) timer_.start(hooks_.health_check_interval, [this] { check(); });
      });
}

}  // namespace allot::agent
