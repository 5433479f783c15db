// Work that may block, such as a hook or a file transfer, done in a child so that the shepherd can always end it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "schema/posix/descriptor.h"

namespace allot::agent {

struct ErrandReport {
  bool succeeded = false;
  std::string text;  // what it found, or why it failed
  int error_number = 0;
};

class Errand {
 public:
  // The child has none of the shepherd's descriptors.
  static Result<Errand> start(const std::function<ErrandReport()>& work);

  int pid() const { return pid_; }
  // Once the child has been reaped.
  ErrandReport report(int wait_status) const;

 private:
  Errand(int pid, posix::Descriptor report) : pid_(pid), report_(std::move(report)) {}

  int pid_;
  posix::Descriptor report_;
};

// Leaves the standard streams too.
void close_all_but(const std::vector<int>& kept);

}  // namespace allot::agent
