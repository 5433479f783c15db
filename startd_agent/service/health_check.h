// Runs the site's hooks for the machine itself: the health check now and then, and the RebootProgram when told to.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "schema/net/event_loop.h"
#include "schema/proto/settings.h"

namespace allot::agent {

class HealthCheck {
 public:
  HealthCheck(net::EventLoop& loop, std::string machine, std::function<void(std::string reason)> on_failure)
      : loop_(loop), machine_(std::move(machine)), on_failure_(std::move(on_failure)), timer_(loop) {}

  // A check that is new runs at once.
  void set_hooks(const HookSettings& hooks);
  void reboot();

 private:
  std::vector<std::string> hook_environment() const;
  void check();

  net::EventLoop& loop_;
  std::string machine_;
  std::function<void(std::string)> on_failure_;
  net::Timer timer_;
  HookSettings hooks_;
  bool checking_ = false;
};

}  // namespace allot::agent
