#include "schema/net/work_line.h"

namespace allot::net {

void WorkLine::add(Step step, std::function<void()> work, std::function<void()> done) {
  (step == Step::first ? first_steps_ : later_steps_).push_back({std::move(work), std::move(done)});
  start_next();
}

void WorkLine::start_next() {
  std::deque<Waiting>& line = later_steps_.empty() ? first_steps_ : later_steps_;
  if (idle_ == 0 || line.empty()) return;
  --idle_;
  Waiting next = std::move(line.front());
  line.pop_front();
  loop_.in_background(std::move(next.work), [this, done = std::move(next.done)] {
    ++idle_;
    start_next();
    done();
  });
}

}  // namespace allot::net
