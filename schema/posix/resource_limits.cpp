#include "schema/posix/resource_limits.h"

#include <algorithm>

#include <sys/resource.h>

#include "schema/base/text.h"

namespace allot::posix {
namespace {

struct NamedResource {
  std::string_view name;
  int number;
};
constexpr NamedResource kLimitedResources[] = {
    {"AS", RLIMIT_AS},       {"CORE", RLIMIT_CORE},       {"CPU", RLIMIT_CPU},       {"DATA", RLIMIT_DATA},
    {"FSIZE", RLIMIT_FSIZE}, {"MEMLOCK", RLIMIT_MEMLOCK}, {"NOFILE", RLIMIT_NOFILE}, {"NPROC", RLIMIT_NPROC},
    {"RSS", RLIMIT_RSS},     {"STACK", RLIMIT_STACK}};

constexpr uint64_t kNoResourceLimit = UINT64_MAX;

Result<std::string> parse_limit_name(std::string_view text) {
  std::string name = to_upper(text);
  if (name.starts_with("RLIMIT_")) name.erase(0, name.find('_') + 1);
  if (contains(all_limit_names(), name)) return name;
  return fail("'{}' is not one of the resource limits {}", printable(text), join(all_limit_names(), ", "));
}

}  // namespace

std::vector<std::string> all_limit_names() {
  std::vector<std::string> names;
  for (const NamedResource& resource : kLimitedResources) names.emplace_back(resource.name);
  return names;
}

Result<std::vector<std::string>> parse_limit_names(std::string_view text) {
  if (iequals(text, "ALL")) return all_limit_names();
  std::vector<std::string> names;
  for (const std::string& item : split_list(iequals(text, "NONE") ? "" : text)) {
    ALLOT_ASSIGN(names.emplace_back(), parse_limit_name(item));
  }
  return names;
}

ResourceLimits own_resource_limits(const std::vector<std::string>& names) {
  ResourceLimits limits;
  for (const auto& [name, number] : kLimitedResources) {
    rlimit own{};
    if (!contains(names, name) || ::getrlimit(number, &own) != 0) continue;
    limits.soft.emplace(name, own.rlim_cur == RLIM_INFINITY ? kNoResourceLimit : own.rlim_cur);
  }
  return limits;
}

std::string format_resource_limits(const ResourceLimits& limits) {
  std::vector<std::string> items;
  items.reserve(limits.soft.size());
  for (const auto& [name, soft] : limits.soft)
    items.push_back(name + "=" + (soft > INT64_MAX ? "unlimited" : std::to_string(soft)));
  return join(items);
}

Result<ResourceLimits> parse_resource_limits(std::string_view text) {
  ResourceLimits limits;
  for (const std::string& item : split_list(text)) {
    const std::vector<std::string_view> sides = split_exact(item, '=');
    ALLOT_ASSIGN(const std::string name, parse_limit_name(sides.front()));
    const int64_t soft = parse_integer(sides.back()).value_or(-1);
    if (sides.size() != 2 || (soft < 0 && !iequals(sides.back(), "unlimited")))
      return fail("'{}' is not NAME=NUMBER or NAME=unlimited", printable(item));
    limits.soft[name] = soft < 0 ? kNoResourceLimit : static_cast<uint64_t>(soft);
  }
  return limits;
}

void take_resource_limits(const ResourceLimits& limits, const std::vector<std::string>& unless_chosen) {
  for (const auto& [name, number] : kLimitedResources) {
    const auto given = limits.soft.find(name);
    if (given == limits.soft.end() || (!limits.chosen && contains(unless_chosen, name))) continue;
    rlimit own{};
    ::getrlimit(number, &own);
    own.rlim_cur = std::min<uint64_t>(given->second, own.rlim_max);
    ::setrlimit(number, &own);
  }
}

}  // namespace allot::posix
