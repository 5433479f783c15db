#include "tools/slurm/cluster/usage_reports.h"

#include <algorithm>
#include <map>

#include "config/accounts/tree.h"
#include "schema/resources/amount.h"
#include "tools/slurm/conventions.h"

namespace allot::tools::slurm {
namespace {

// What one user used in one account, for each of the report's resources.
struct UserUse {
  std::string account;
  std::string user;
  std::vector<double> seconds;
};

void add_seconds(std::vector<double>& total, const std::vector<double>& more) {
  total.resize(more.size());
  for (size_t i = 0; i < more.size(); ++i) total[i] += more[i];
}

bool is_chosen_account(const ReportInput& input, const std::string& account) {
  return input.accounts.empty() ||
         std::any_of(input.accounts.begin(), input.accounts.end(), [&](const std::string& top) {
           const Account* named = config::find_named(input.view.policy.accounts.accounts, top);
           return config::is_within(input.view.policy.accounts, account, named != nullptr ? named->name : top);
         });
}

// The part of the report's period for which the resource is worked out from the attempts.
Period unrecorded_part(const ReportInput& input, const std::string& resource) {
  return resource.starts_with(kTokenPrefix) ? input.period.within({INT64_MIN, input.record_began}) : input.period;
}

Utilisation figures_for(const ReportInput& input, const std::string& resource) {
  Utilisation figures =
      utilisation_of(resource, unrecorded_part(input, resource), input.view, input.rules, input.attempts);
  if (const auto found = input.recorded.find(resource); found != input.recorded.end())
    add_recorded(figures, found->second);
  return figures;
}

// In order of account and user.
std::vector<UserUse> use_by_user(const ReportInput& input) {
  std::map<std::pair<std::string, std::string>, std::vector<double>> sums;
  const auto add = [&](const std::string& account, const std::string& user, size_t resource, double seconds) {
    std::vector<double>& sum = sums[{account, user}];
    sum.resize(input.resources.size());
    sum[resource] += seconds;
  };
  for (size_t i = 0; i < input.resources.size(); ++i) {
    const std::string& resource = input.resources[i];
    const Period unrecorded = unrecorded_part(input, resource);
    for (const Attempt& attempt : input.attempts) {
      const auto seconds = static_cast<double>(attempt.ran.within(unrecorded).length());
      if (seconds > 0) add(attempt.account, attempt.user, i, amount_of(attempt.allocated, resource).real() * seconds);
    }
    const auto recorded = input.recorded.find(resource);
    if (recorded == input.recorded.end()) continue;
    for (const PartySums& party : recorded->second.parties) {
      if (party.used_s > 0) add(party.account, party.user, i, party.used_s);
    }
  }
  std::vector<UserUse> uses;
  for (auto& [key, seconds] : sums) {
    if (passes(input.users, key.second) && is_chosen_account(input, key.first))
      uses.push_back({key.first, key.second, std::move(seconds)});
  }
  return uses;
}

std::vector<ReportLine> lines_of(const ReportInput& input, const std::vector<UserUse>& uses) {
  std::vector<double> reported;
  reported.reserve(input.resources.size());
  for (const std::string& resource : input.resources) reported.push_back(figures_for(input, resource).reported);
  std::vector<ReportLine> lines;
  for (const UserUse& use : uses) {
    for (size_t i = 0; i < input.resources.size(); ++i)
      lines.push_back(
          {use.account, use.user, input.resources[i], {.allocated = use.seconds[i], .reported = reported[i]}});
  }
  return lines;
}

std::vector<ReportLine> cluster_lines(const ReportInput& input) {
  std::vector<ReportLine> lines;
  lines.reserve(input.resources.size());
  for (const std::string& resource : input.resources) lines.push_back({"", "", resource, figures_for(input, resource)});
  return lines;
}

// Each account with all that lies beneath it, followed by its users and then by its children.
std::vector<ReportLine> account_lines(const ReportInput& input) {
  using Path = std::vector<std::string>;
  std::map<std::pair<Path, std::string>, std::vector<double>> tree;
  for (const UserUse& use : use_by_user(input)) {
    const config::Lineage lineage = config::lineage_of(input.view.policy.accounts, use.account);
    Path path;
    for (auto level = lineage.rbegin(); level != lineage.rend(); ++level) path.push_back((*level)->account);
    if (path.empty() || path.back() != use.account) path.push_back(use.account);
    tree[{path, use.user}] = use.seconds;
    for (; input.users.empty() && !path.empty() && is_chosen_account(input, path.back()); path.pop_back())
      add_seconds(tree[{path, ""}], use.seconds);
  }
  std::vector<UserUse> uses;
  for (auto& [key, seconds] : tree) {
    const auto& [path, user] = key;
    const size_t indent = input.tree ? path.size() - (user.empty() ? 1 : 0) : 0;
    uses.push_back({std::string(indent, ' ') + path.back(), user, std::move(seconds)});
  }
  return lines_of(input, uses);
}

std::vector<UserUse> ranked_users(const ReportInput& input) {
  std::vector<UserUse> uses = use_by_user(input);
  if (input.group) {
    std::map<std::string, UserUse> by_user;
    for (const UserUse& use : uses) {
      UserUse& sum = by_user[use.user];
      sum.user = use.user;
      sum.account += (sum.account.empty() ? "" : ", ") + use.account;
      add_seconds(sum.seconds, use.seconds);
    }
    uses.clear();
    for (auto& [user, sum] : by_user) uses.push_back(std::move(sum));
  }
  std::stable_sort(uses.begin(), uses.end(),
                   [](const UserUse& a, const UserUse& b) { return a.seconds[0] > b.seconds[0]; });
  return uses;
}

std::vector<ReportLine> user_lines(const ReportInput& input) {
  return lines_of(input, ranked_users(input));
}

std::vector<ReportLine> top_user_lines(const ReportInput& input) {
  std::vector<UserUse> uses = ranked_users(input);
  uses.resize(std::min(uses.size(), input.top_count));
  return lines_of(input, uses);
}

constexpr UsageReport kUsageReports[] = {
    {"cluster", "Utilization", 2, "Cluster Utilization", "Cluster", "Allocated,Down,PlannedDown,Reserved,Idle,Reported",
     cluster_lines},
    {"cluster", "AccountUtilizationByUser", 1, "Cluster/Account/User Utilization", "Cluster,Accounts,Login,Proper",
     "Used", account_lines},
    {"cluster", "UserUtilizationByAccount", 2, "Cluster/User/Account Utilization", "Cluster,Login,Proper,Accounts",
     "Used", user_lines},
    {"user", "TopUsage", 1, "Top Users", "Cluster,Login,Proper,Accounts", "Used", top_user_lines},
};

}  // namespace

std::span<const UsageReport> usage_reports() {
  return kUsageReports;
}

}  // namespace allot::tools::slurm
