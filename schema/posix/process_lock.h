// A lock on a file that ends with the process that took it. Its children do not hold it.
#pragma once

#include <optional>
#include <string>

#include "schema/posix/descriptor.h"

namespace allot::posix {

// Absent if another process holds it. The holder must not open the file a second time: closing that would unlock it.
Result<std::optional<Descriptor>> try_lock(const std::string& path);
Result<Descriptor> wait_for_lock(const std::string& path);

// The id of the other process that holds it: 0 if that is in another namespace or on another machine.
Result<std::optional<int>> lock_holder(const std::string& path);

// It has been killed or is exiting, though its locks may last a moment longer.
bool is_dying(int pid);

}  // namespace allot::posix
