// Work that may block, such as a hook or a file transfer, done in a child so that the shepherd can always end it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "schema/posix/descriptor.h"

namespace allot::agent {

struct SubprocessResult {
  bool succeeded = false;
  std::string text;  // what it found, or why it failed
  int error_number = 0;
};

class Subprocess {
 public:
  // The child has none of the shepherd's descriptors.
  static Result<Subprocess> start(const std::function<SubprocessResult()>& work);

  int pid() const { return pid_; }
  // Once the child has been reaped.
  SubprocessResult report(int wait_status) const;

 private:
  Subprocess(int pid, posix::Descriptor report) : pid_(pid), report_(std::move(report)) {}

  int pid_;
  posix::Descriptor report_;
};

// Leaves the standard streams too.
void close_all_but(const std::vector<int>& kept);

}  // namespace allot::agent
