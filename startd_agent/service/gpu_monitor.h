// Asks the vendor's tool about the machine's GPUs now and then, off the loop.
#pragma once

#include <functional>

#include "schema/net/event_loop.h"
#include "startd_agent/core/hardware.h"

namespace allot::agent {

// Blocks. `known` saves asking again what cannot change, and `in_use` adds each process's memory to the sample.
GpuSurvey survey_gpus(const std::vector<Gpu>& known, bool in_use);

class GpuMonitor {
 public:
  struct Hooks {
    std::function<std::vector<Gpu>()> known;
    std::function<bool()> in_use;
    std::function<void(const GpuSurvey&)> on_survey;
  };

  GpuMonitor(net::EventLoop& loop, Hooks hooks) : loop_(loop), hooks_(std::move(hooks)), timer_(loop) {}

  // A driver may load after the agent starts, so a survey that fails is repeated sooner than this at first.
  void set_interval(Seconds interval);

 private:
  void survey();

  net::EventLoop& loop_;
  Hooks hooks_;
  net::Timer timer_;
  Seconds interval_{0};
  Seconds retry_pause_{1};
  bool surveying_ = false;
};

}  // namespace allot::agent
