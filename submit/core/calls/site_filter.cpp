#include "submit/core/calls/site_filter.h"

#include <algorithm>

#include "config/accounts/tree.h"

namespace allot::submit {

void SiteFilter::ask(FilterCall call) {
  const config::Rulebook& rules = *context_.pool.rules();
  const Policy& policy = rules.policy();
  call.policy = policy.settings.site_policy;
  call.caller = caller_;
  if (const User* user = config::find_named(policy.accounts.users, caller_.user)) {
    call.default_account = user->default_account;
    for (const Association& association : user->associations) {
      call.default_qos[association.account] =
          config::default_qos(rules.lineage({.user = caller_.user, .account = association.account}));
    }
  }
  const auto is_member = [this](const std::string& group) { return contains(caller_.groups, group); };
  for (const PartitionSpec& partition : policy.settings.partitions) {
    if (caller_.owner || partition.allow_groups.empty() || std::ranges::any_of(partition.allow_groups, is_member))
      call.partitions.push_back(partition);
  }
  for (const auto& entry : policy.accounts.reservations) call.reservations.push_back(entry.second);
  context_.effects.filter_calls.emplace_back(id_, std::move(call));
  asked_ = true;
}

void apply_changes(AdText& text, const AdText& changes) {
  for (const auto& [name, expression] : changes) text.insert_or_assign(name, expression);
}

}  // namespace allot::submit
