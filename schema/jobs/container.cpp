#include "schema/jobs/container.h"

#include "schema/base/text.h"
#include "schema/jobs/job_attributes.h"

namespace allot {

Result<std::optional<Container>> container_of(const classad::Ad& job) {
  const auto text = [&](attr::Name name) { return job.get_string(name).value_or(""); };
  Container container{text(attr::kContainerImage), split_list(text(attr::kContainerMounts), ","),
                      text(attr::kContainerWorkDir)};
  if (container == Container{}) return std::optional<Container>{};
  if (container.image.empty()) return fail("a container's mounts or folder are given, but no image");
  if (container.image.starts_with('-')) return fail("'{}' is not an image", printable(container.image));
  for (const std::string& mount : container.mounts) {
    const std::vector<std::string_view> parts = split_exact(mount, ':');
    const bool flags_known = parts.size() < 3 || (parts.size() == 3 && (parts[2] == "ro" || parts[2] == "rw"));
    if (!flags_known || parts[0].empty() || (parts.size() > 1 && !parts[1].starts_with('/')))
      return fail("the mount '{}' is not SOURCE[:/TARGET[:ro]]", printable(mount));
  }
  return std::optional(std::move(container));
}

Status require_container_runtime(const classad::Ad& job, AdText& matched) {
  ALLOT_ASSIGN(const std::optional<Container> container, container_of(job));
  if (!container) return {};
  std::string& requirements = matched[std::string(attr::kRequirements)];
  requirements = (requirements.empty() ? "" : "(" + requirements + ") && ") + "TARGET.HasContainer";
  return {};
}

}  // namespace allot
