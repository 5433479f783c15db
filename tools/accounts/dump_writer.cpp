#include <algorithm>
#include <map>

#include "tools/accounts/dump.h"
#include "tools/accounts/store_view.h"

namespace allot::tools {
namespace {

// A limit's stored name and its name in the file, in the order that Slurm writes them.
constexpr std::pair<std::string_view, std::string_view> kDumpedLimits[] = {
    {"GrpTRESMins", "GrpTRESMins"},
    {"GrpTRESRunMins", "GrpTRESRunMins"},
    {"GrpTRES", "GrpTRES"},
    {"GrpJobs", "GrpJobs"},
    {"GrpJobsAccrue", "GrpJobsAccrue"},
    {"GrpSubmitJobs", "GrpSubmitJobs"},
    {"GrpWall", "GrpWall"},
    {"MaxTRESMinsPerJob", "MaxTRESMinsPerJob"},
    {"MaxTRESRunMinsPerUser", "MaxTRESRunMins"},
    {"MaxTRESPerJob", "MaxTRESPerJob"},
    {"MaxTRESPerNode", "MaxTRESPerNode"},
    {"MaxJobsPerUser", "MaxJobs"},
    {"MaxJobsAccruePerUser", "MaxJobsAccrue"},
    {"MaxSubmitJobsPerUser", "MaxSubmitJobs"},
    {"MaxWallDurationPerJob", "MaxWallDurationPerJob"},
};

// The format has no escape, so Slurm too writes a backquote for a quote.
std::string quoted_field(std::string_view field, std::string value) {
  std::ranges::replace(value, '\'', '`');
  return value.empty() ? "" : fmt::format(":{}='{}'", field, value);
}

std::string dumped_limits(const Association& association) {
  std::string text;
  for (const auto& [name, spelt] : kDumpedLimits) {
    const config::LimitField& field = *config::find_limit_field(config::Home::association, name);
    const Tres maxima = config::maxima_of(association.limits, name);
    if (maxima.empty()) continue;
    std::string value = config::format_maxima(field, maxima, Dialect::slurm);
    if (const int64_t seconds = maxima.begin()->second.floor();
        field.measure == config::Measure::seconds && seconds % 60 == 0)
      value = std::to_string(seconds / 60);
    text += value.find(':') == std::string::npos ? fmt::format(":{}={}", spelt, value) : quoted_field(spelt, value);
  }
  return text;
}

std::string dumped_association(const Accounts& store, const Association& association) {
  const config::Lineage lineage = config::lineage_of(store, association);
  std::vector<std::string> qos;
  if (association.qos || lineage.size() == 1) qos = config::allowed_qos(lineage);
  // The file's lists have no order, so a default that comes of being first is written out.
  std::string default_qos = association.default_qos;
  if (qos.size() > 1 && config::default_qos(lineage) != config::kNormalQos) default_qos = config::default_qos(lineage);
  if (!contains(config::allowed_qos(lineage), default_qos)) default_qos.clear();
  std::ranges::sort(qos);
  return quoted_field("DefaultQOS", default_qos) +
         fmt::format(":Fairshare={}", association.shares_of_parent ? INT32_MAX : association.shares.value_or(1)) +
         dumped_limits(association) + (association.priority ? fmt::format(":Priority={}", *association.priority) : "") +
         quoted_field("Comment", association.comment) + quoted_field("QOS", join(qos)) + '\n';
}

}  // namespace

std::string dump_text(const Policy& policy, std::vector<std::string>& warnings) {
  const Accounts& store = policy.accounts;
  std::map<std::string, std::vector<std::string>> coordinated;
  for (const auto& [name, account] : store.accounts) {
    for (const std::string& user : account.coordinators) coordinated[user].push_back(name);
  }
  std::string text = "# The accounts and users of a cluster, for `sacctmgr load`. The QoS themselves are not here.\n";
  std::map<std::string, std::string> lines_beneath;
  const std::vector<const Association*> all = config::all_associations(store);
  size_t incomplete = 0;
  for (const Association* at : all) {
    incomplete +=
        at->blocked || at->partitions || !at->default_partition.empty() || !limited_partitions(*at).empty() ? 1 : 0;
    const Account& account = store.accounts.at(at->account);
    const std::string rest = dumped_association(store, *at);
    if (!at->user.empty()) {
      const User& user = store.users.at(at->user);
      lines_beneath[at->account] += fmt::format(
          "User - '{}'{}{}{}{}{}", user.name, quoted_field("Partition", at->partition),
          quoted_field("DefaultAccount", user.default_account),
          quoted_field("AdminLevel", user.level == AdminLevel::none ? "" : config::slurm_admin_level(user.level)),
          quoted_field("Coordinator", join(coordinated[user.name])), rest);
    } else if (account.parent.empty()) {
      text += fmt::format("Cluster - '{}'{}", policy.settings.cluster_name, rest);
    } else {
      lines_beneath[account.parent] += fmt::format(
          "Account - '{}'{}{}{}", account.name, quoted_field("Description", config::description_of(account)),
          quoted_field("Organization", config::organization_of(account)), rest);
    }
  }
  for (const Association* at : all) {
    if (at->user.empty() && lines_beneath.contains(at->account))
      text += fmt::format("Parent - '{}'\n{}", at->account, lines_beneath[at->account]);
  }
  if (incomplete > 0) {
    warnings.push_back(
        fmt::format("{} account(s) or user(s) have a block, a list of partitions or limits in a partition, which this "
                    "format cannot "
                    "hold; `allot export` keeps them",
                    incomplete));
  }
  return text;
}

}  // namespace allot::tools
