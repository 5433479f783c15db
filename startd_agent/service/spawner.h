// The agent's allot-shepherd process, which forks the shepherds.
#pragma once

#include <string>

#include "schema/posix/descriptor.h"

namespace allot::agent {

class Spawner {
 public:
  Spawner(std::string spool, std::string log_file) : spool_(std::move(spool)), log_file_(std::move(log_file)) {}

  Status start();
  // Returns a connection to the new shepherd, which can be written to at once. A spawner that has died is replaced.
  Result<posix::Descriptor> spawn_shepherd(int number);

 private:
  std::string spool_;
  std::string log_file_;
  posix::Descriptor socket_;
  int pid_ = 0;
};

}  // namespace allot::agent
