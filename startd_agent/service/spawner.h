// The agent's allot-shepherd process, which forks the shepherds.
#pragma once

#include <string>

#include "schema/posix/descriptor.h"

namespace allot::agent {

class Spawner {
 public:
  explicit Spawner(std::string spool) : spool_(std::move(spool)) {}

  Status start();
  // Returns a connection to the new shepherd, which can be written to at once. A spawner that has died is replaced.
  Result<posix::Descriptor> spawn_shepherd(int number);

 private:
  std::string spool_;
  posix::Descriptor socket_;
  int pid_ = 0;
};

}  // namespace allot::agent
