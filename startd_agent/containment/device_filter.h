// Keeps the processes of a cgroup from opening some character devices.
#pragma once

#include <string>
#include <vector>

#include "schema/base/result.h"

namespace allot::agent {

// A file that is missing is passed over. The filter lasts as long as the cgroup.
Status hide_devices_v1(const std::string& cgroup, const std::vector<std::string>& files);
Status hide_devices_v2(const std::string& cgroup, const std::vector<std::string>& files);

}  // namespace allot::agent
