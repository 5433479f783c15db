// What one turn of a shepherd's loop waits for.
#pragma once

#include <algorithm>
#include <vector>

#include <poll.h>

#include "schema/base/values.h"
#include "schema/posix/descriptor.h"

namespace allot::agent {

// Every descriptor in it is non-blocking, so acting on one that only seems ready does no harm.
class PollSet {
 public:
  void clear() {
    wanted_.clear();
    deadline_ = BootTime::max();
  }
  void add(const posix::Descriptor& descriptor, short events) {
    if (descriptor) wanted_.push_back({descriptor.get(), events, 0});
  }
  void wake_at(BootTime time) { deadline_ = std::min(deadline_, time); }
  BootTime deadline() const { return deadline_; }

  void wait() {
    poll(wanted_.data(), wanted_.size(), -1);
    std::erase_if(wanted_, [](const pollfd& entry) { return entry.revents == 0; });
  }
  bool ready(const posix::Descriptor& descriptor) const {
    return std::any_of(wanted_.begin(), wanted_.end(), [&](const pollfd& one) { return one.fd == descriptor.get(); });
  }

 private:
  std::vector<pollfd> wanted_;
  BootTime deadline_ = BootTime::max();
};

}  // namespace allot::agent
