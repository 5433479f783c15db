// The value of --container-image.
#pragma once

#include <algorithm>
#include <string>

#include "schema/posix/files.h"

namespace allot::tools {

// An absolute path, or an address. What is neither a path nor an address is a Docker image, which NVIDIA's plugin for
// Slurm writes with '#' after its registry.
inline Result<std::string> image_named(std::string text) {
  if (text.empty()) return fail("name an image");
  const bool is_address = text.find("://") != std::string::npos;
  const bool looks_like_path =
      text.starts_with('/') || text.starts_with('.') || text.ends_with(".sif") || text.ends_with(".sqsh");
  if (!is_address && (looks_like_path || posix::exists(text))) return posix::absolute_path(text);
  std::ranges::replace(text, '#', '/');
  return is_address ? text : "docker://" + text;
}

}  // namespace allot::tools
