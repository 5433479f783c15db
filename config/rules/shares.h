// What is guaranteed to some and lent when idle: a token with NAME_LIMIT_SHARES, and the CPUs under group quotas.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/proto/accounts.h"
#include "schema/proto/request.h"
#include "schema/proto/settings.h"

namespace allot::config {

struct GuaranteedShare {
  std::string holder;  // an account or a group. It is empty for the jobs of all the others.
  Amount weight;
  std::string counter;  // of what its jobs hold
};

struct SharedResource {
  std::string resource;
  bool by_group = false;                // the holders are groups of GROUP_NAMES, and not accounts
  std::vector<GuaranteedShare> shares;  // the last is that of the others
  Amount weights;

  // The job's share: that of its group, or of the nearest account in its lineage that has one.
  size_t share_of(const Settings& settings, const JobFacts& facts,
                  const std::vector<const Association*>& lineage) const;
};

// The group whose name is the longest start of an accounting group: lab.x for lab.x.alice. Null if there is none.
const GroupQuota* quota_named(const Settings& settings, std::string_view accounting_group);
// The group that the job names, or else the one that has its account's name.
const GroupQuota* quota_of(const Settings& settings, const JobFacts& facts);
const GroupQuota* parent_of(const Settings& settings, const GroupQuota& group);

// For each group in order, what it and its children are guaranteed of a pool that has `whole`. Where children would
// have more than their parent, they are scaled down.
std::vector<Amount> quotas_within(const Settings& settings, Amount whole);

// The tokens, and then `quota_resource` if there are groups.
std::vector<SharedResource> shared_resources(const Settings& settings, const std::string& quota_resource, Amount whole);

}  // namespace allot::config
