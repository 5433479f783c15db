// Who a submit daemon is.
#pragma once

#include <string>

namespace allot::submit {

struct Identity {
  std::string name;     // in the pool, and in every GlobalJobId
  std::string address;  // where agents reach it
  bool spans_machines = false;
  bool at_head = false;
};

}  // namespace allot::submit
