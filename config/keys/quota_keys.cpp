// HTCondor's group quotas.
#include <algorithm>

#include "config/accounts/tree.h"
#include "config/keys/sections.h"
#include "config/rules/shares.h"
#include "schema/resources/amount.h"

namespace allot::config {
namespace {

Result<double> read_quota_fraction(std::string_view text) {
  const Result<Amount> fraction = read_amount(text);
  if (!fraction || *fraction > Amount::whole(1)) return fail("'{}' is not a fraction from 0 to 1", printable(text));
  return fraction->real();
}

// Each gives the group's own key, which follows the name.
struct QuotaKey {
  std::string_view start;
  Setter (*setter)(GroupQuota&);
};

// Where one begins another, the longer comes first.
constexpr QuotaKey kQuotaKeys[] = {
    {"GROUP_QUOTA_DYNAMIC_", [](GroupQuota& group) { return into(group.fraction, read_quota_fraction); }},
    {"GROUP_QUOTA_", [](GroupQuota& group) { return into(group.quota, read_amount); }},
    {"GROUP_ACCEPT_SURPLUS_", [](GroupQuota& group) { return into(group.accepts_surplus, read_flag); }},
};

void read_group_key(Loading& loading, const Assignment& assignment, const std::vector<std::string>& names) {
  const auto* key =
      std::ranges::find_if(kQuotaKeys, [&](const QuotaKey& row) { return istarts_with(assignment.key, row.start); });
  if (key == std::end(kQuotaKeys) || istarts_with(assignment.key, "GROUP_QUOTA_ROUND_ROBIN") ||
      istarts_with(assignment.key, "GROUP_QUOTA_MAX_ALLOCATION"))
    return;
  const std::string name = assignment.key.substr(key->start.size());
  const Macro& macro = *assignment.macro;
  for (GroupQuota& group : loading.settings().group_quotas) {
    if (!iequals(group.name, name)) continue;
    if (key->start.starts_with("GROUP_QUOTA")) group.origin = macro.origin;
    return loading.apply(macro, key->setter(group));
  }
  loading.warn(macro.origin, fmt::format("{} has no effect, since GROUP_NAMES lacks {}{}", macro.name, name,
                                         suggestion(name, names)));
}

}  // namespace

void read_quota_keys(Loading& loading) {
  std::vector<std::string> names;
  bool accept_surplus = false;
  loading.apply({{"GROUP_NAMES", into(names, read_list)}, {"GROUP_ACCEPT_SURPLUS", into(accept_surplus, read_flag)}},
                "NEGOTIATOR");
  std::vector<GroupQuota>& groups = loading.settings().group_quotas;
  const std::string origin = names.empty() ? "" : loading.configuration().macros.find("GROUP_NAMES")->origin;
  std::sort(names.begin(), names.end(), ILess{});
  for (const std::string& name : names) {
    if (!groups.empty() && iequals(groups.back().name, name)) continue;
    const std::string parent = name.substr(0, name.rfind('.'));
    if (!read_choice(parent, names))
      loading.fault(origin, fmt::format("GROUP_NAMES: {} is listed, and its parent {} is not", printable(name),
                                        printable(parent)));
    groups.push_back({.name = name, .accepts_surplus = accept_surplus, .origin = origin});
  }
  for (const Assignment& assignment : loading.assignments("NEGOTIATOR")) read_group_key(loading, assignment, names);
  for (GroupQuota& group : groups) {
    // As in HTCondor, a fixed quota wins.
    if (group.quota > Amount{}) group.fraction.reset();
    if (group.quota == Amount{} && !group.fraction && !group.accepts_surplus)
      loading.warn(group.origin,
                   fmt::format("the group {} has no quota and accepts no surplus, so its jobs cannot run", group.name));
  }
}

}  // namespace allot::config
