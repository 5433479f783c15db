// Runs the site's job_submit.lua in a process of its own for each call, so that nothing it does can stall the daemon.
#pragma once

#include <functional>

#include "schema/net/user_work.h"
#include "schema/proto/site_filter.h"

namespace allot::submit {

class FilterRunner {
 public:
  explicit FilterRunner(net::EventLoop& loop);

  // A filter that fails or takes too long gives a refusal. `done` is called on the loop.
  void run(FilterCall call, std::function<void(const FilterVerdict&)> done);

 private:
  net::UserWork runs_;
};

}  // namespace allot::submit
