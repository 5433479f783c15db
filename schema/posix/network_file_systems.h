// Which folders are on a file system that other machines share.
#pragma once

#include <optional>
#include <string>

namespace allot::posix {

// The name of the network file system that holds the path, or would hold it once it is made, such as "NFS".
std::optional<std::string> network_file_system(std::string path);

}  // namespace allot::posix
