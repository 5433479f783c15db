// Has the kernel kill process groups when this process dies.
#pragma once

#include <map>

#include "schema/posix/descriptor.h"

namespace allot::agent {

// A lifeline is a pipe with both ends in this process, set to send SIGKILL in place of SIGIO when either closes. That
// needs no other process to survive, and no rights. A child that is forked must close its copies.
class Lifelines {
 public:
  // Forks a child that is to lead a process group. The group is killed when this object goes, or its process does.
  Result<int> fork_leader();

 private:
  std::map<int, posix::Pipe> by_group_;
};

}  // namespace allot::agent
