#include "config/rules/shares.h"

#include <algorithm>
#include <cmath>

#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::config {
namespace {

void add_share(SharedResource& shared, const std::string& holder, Amount weight) {
  weight = std::max(weight, Amount{});
  shared.shares.push_back({holder, weight, fmt::format("Share|{}|{}", holder, shared.resource)});
  shared.weights += weight;
}

}  // namespace

size_t SharedResource::share_of(const Settings& settings, const JobFacts& facts,
                                const std::vector<const Association*>& lineage) const {
  const size_t others = shares.size() - 1;
  if (by_group) {
    const GroupQuota* group = quota_of(settings, facts);
    return group == nullptr ? others : static_cast<size_t>(group - settings.group_quotas.data());
  }
  const auto place_of = [&](std::string_view account) {
    size_t place = 0;
    while (place < others && !iequals(shares[place].holder, account)) ++place;
    return place;
  };
  size_t place = place_of(facts.account);
  for (auto level = lineage.begin(); place == others && level != lineage.end(); ++level)
    place = place_of((*level)->account);
  return place;
}

const GroupQuota* quota_named(const Settings& settings, std::string_view accounting_group) {
  for (std::string_view name = accounting_group;; name = name.substr(0, name.rfind('.'))) {
    for (const GroupQuota& group : settings.group_quotas) {
      if (iequals(group.name, name)) return &group;
    }
    if (name.find('.') == std::string_view::npos) return nullptr;
  }
}

const GroupQuota* quota_of(const Settings& settings, const JobFacts& facts) {
  const GroupQuota* named = quota_named(settings, facts.accounting_group);
  return named != nullptr ? named : quota_named(settings, facts.account);
}

const GroupQuota* parent_of(const Settings& settings, const GroupQuota& group) {
  const size_t dot = group.name.rfind('.');
  return dot == std::string::npos ? nullptr : quota_named(settings, std::string_view(group.name).substr(0, dot));
}

std::vector<Amount> quotas_within(const Settings& settings, Amount whole) {
  const std::vector<GroupQuota>& groups = settings.group_quotas;
  std::vector<Amount> quotas;
  for (const GroupQuota& group : groups) {
    const GroupQuota* parent = parent_of(settings, group);
    const double above = (parent == nullptr ? whole : quotas[parent - groups.data()]).real();
    const auto asked_by = [&](const GroupQuota& one) {
      return one.fraction ? *one.fraction * above : one.quota.real();
    };
    double siblings = 0;
    for (const GroupQuota& other : groups) siblings += parent_of(settings, other) == parent ? asked_by(other) : 0;
    // The pool's size may be unknown, so a fixed quota at the top stands as it is.
    const bool is_scaled = siblings > above && (parent != nullptr || group.fraction);
    quotas.push_back({std::llround(asked_by(group) * (is_scaled ? above / siblings : 1) * Amount::kScale)});
  }
  return quotas;
}

std::vector<SharedResource> shared_resources(const Settings& settings, const std::string& quota_resource,
                                             Amount whole) {
  std::vector<SharedResource> all;
  for (const auto& [token, given] : settings.tokens.shares) {
    SharedResource& shared = all.emplace_back(SharedResource{std::string(kTokenPrefix) + token});
    for (const AccountWeight& share : given.accounts) add_share(shared, share.account, share.weight);
    add_share(shared, "", {});
  }
  const std::vector<GroupQuota>& groups = settings.group_quotas;
  if (groups.empty()) return all;
  // A group's own jobs are guaranteed what its children leave, and the jobs of no group what the groups leave.
  const std::vector<Amount> quotas = quotas_within(settings, whole);
  std::vector<Amount> own = quotas;
  for (size_t i = 0; i < groups.size(); ++i) {
    const GroupQuota* parent = parent_of(settings, groups[i]);
    (parent == nullptr ? whole : own[parent - groups.data()]) -= quotas[i];
  }
  SharedResource& shared = all.emplace_back(SharedResource{quota_resource, true});
  for (size_t i = 0; i < groups.size(); ++i) add_share(shared, groups[i].name, own[i]);
  add_share(shared, "", whole);
  return all;
}

}  // namespace allot::config
