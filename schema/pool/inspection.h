// What one host knows of some users and folders, and how it is set up.
#pragma once

#include <string>
#include <vector>

#include "schema/proto/inspection.h"

namespace allot {

// It calls the name service and the file systems, so it may hang. It leaves out the name and what concerns cgroups.
Inspection inspect_host(const InspectHosts& request, const std::vector<std::string>& disks);

// Whether logind, with these files in the order that it reads them, deletes a user's shared memory at logout.
bool logind_removes_ipc(const std::vector<std::string>& files);

}  // namespace allot
