// What is wrong with a pool, going by what its hosts say of themselves.
#pragma once

#include <string>
#include <vector>

#include "schema/proto/inspection.h"
#include "schema/proto/settings.h"

namespace allot::tools {

struct Examination {
  Settings settings;
  InspectHosts asked;
  Inspection here;  // the host that asks, with which machines' users and folders are compared
  PoolInspection pool;
  std::vector<std::string> absent;    // machines that are not connected
  std::vector<std::string> problems;  // those that the pool knows of itself
};

struct Finding {
  std::string topic;
  std::vector<std::string> faults;  // each with what to do; none if all is well
};

std::vector<Finding> diagnose(const Examination& all);

}  // namespace allot::tools
