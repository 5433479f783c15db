// `scontrol show assoc_mgr`: each limit with its present use, as LIMIT(USED), where N is no limit.
#include <cmath>
#include <map>

#include "config/accounts/tree.h"
#include "config/rules/limit_fields.h"
#include "config/rules/resource_kinds.h"
#include "schema/posix/users.h"
#include "schema/proto/report.h"
#include "schema/resources/amount.h"
#include "tools/slurm/association_use.h"
#include "tools/slurm/control/records.h"
#include "tools/slurm/conventions.h"

namespace allot::tools::slurm {
namespace {

using Limits = std::vector<StoredLimit>;
using SecondsByResource = decltype(Share::tres_seconds);

constexpr RecordStyle kAssociationStyle{.indent = 4, .blank_line = false};

struct AssociationChoice {
  std::vector<std::string> users;
  std::vector<std::string> accounts;
  std::vector<std::string> qos;
  std::vector<std::string> sections;
};

Result<AssociationChoice> association_choice(const std::vector<std::string>& words) {
  AssociationChoice choice;
  for (const std::string& word : words) {
    ALLOT_ASSIGN(const Assignment given, parse_assignment(word));
    if (abbreviates(given.key, "users", 1)) {
      choice.users = split_list(given.value);
    } else if (abbreviates(given.key, "accounts", 1)) {
      choice.accounts = split_list(given.value);
    } else if (abbreviates(given.key, "qos", 1)) {
      choice.qos = split_list(given.value);
    } else if (abbreviates(given.key, "flags", 1)) {
      for (const std::string& flag : split_list(to_lower(given.value))) {
        const std::string section = flag.starts_with("user") ? "users" : flag.starts_with("assoc") ? "assoc" : flag;
        if (section != "users" && section != "assoc" && section != "qos")
          return fail("'{}' is not users, assoc or qos", flag);
        choice.sections.push_back(section);
      }
    } else {
      return fail("'{}' is not users=, accounts=, qos= or flags=", word);
    }
  }
  return choice;
}

std::string count_against(const Limits& limits, std::string_view name, int64_t used) {
  const Tres maxima = config::maxima_of(limits, name);
  return fmt::format("{}({})", maxima.empty() ? "N" : to_string(maxima.begin()->second), used);
}

// A cap on each job, in minutes if it is a time. Empty if there is none.
std::string cap_text(const Limits& limits, std::string_view name) {
  std::vector<std::string> items;
  for (const auto& [resource, amount] : config::maxima_of(limits, name)) {
    if (resource == "seconds") return std::to_string(amount.floor() / 60);
    items.push_back(resource == "jobs" ? to_string(amount) : fmt::format("{}={}", resource, to_string(amount)));
  }
  return join(items);
}

class AssociationReport {
 public:
  AssociationReport(const config::Rulebook& rules, const PoolJobs& jobs, const ShareList& shares,
                    const LimitList& limits)
      : policy_(rules.policy()),
        use_(AssociationUse::of(rules, jobs)),
        resources_(config::tracked_resources(policy_.settings)),
        limits_(limits) {
    for (const Share& share : shares.tree) shares_[{share.account, share.user}] = share;
  }

  Record association_record(const Association& association, size_t number) {
    const Share& share = shares_[{association.account, association.user}];
    const auto user = policy_.accounts.users.find(association.user);
    const auto account = policy_.accounts.accounts.find(association.account);
    const bool of_user = user != policy_.accounts.users.end();
    // A cap on each job or user is shown where it is inherited, too.
    const config::Lineage lineage = config::lineage_of(policy_.accounts, association);
    Limits inherited;
    for (auto level = lineage.rbegin(); level != lineage.rend(); ++level)
      inherited.insert(inherited.end(), (*level)->limits.begin(), (*level)->limits.end());
    const PresentUse& use = use_.associations[&association];
    const auto for_user = [&](std::string_view name, int64_t used) {
      return cap_text(inherited, name).empty() ? "" : count_against(inherited, name, used);
    };
    Record record = {
        fmt::format("ClusterName={} Account={} UserName={} Partition={} Priority={} ID={}",
                    policy_.settings.cluster_name, association.account, with_uid(association.user),
                    association.partition, association.priority.value_or(0), number),
        fmt::format(
            "SharesRaw/Norm/Level/Factor={}/{:.2f}/{}/{:.2f}", association.shares.value_or(1), share.normal_shares,
            share.normal_shares > 0 ? std::llround(static_cast<double>(share.raw_shares) / share.normal_shares) : 1,
            share.fair_share),
        fmt::format("UsageRaw/Norm/Efctv={:.2f}/{:.2f}/{:.2f}", share.raw_usage, share.normal_usage,
                    share.effective_usage),
        fmt::format("ParentAccount={} DefAssoc={}",
                    of_user || account == policy_.accounts.accounts.end() ? "" : account->second.parent,
                    of_user && user->second.default_account == association.account ? "Yes" : "No")};
    add_group_lines(record, association.limits, use, share.tres_seconds);
    record.push_back(fmt::format("MaxJobs={} MaxJobsAccrue={} MaxSubmitJobs={} MaxWallPJ={}",
                                 for_user("MaxJobsPerUser", use.running), for_user("MaxJobsAccruePerUser", use.waiting),
                                 for_user("MaxSubmitJobsPerUser", use.queued),
                                 cap_text(inherited, "MaxWallDurationPerJob")));
    add_job_lines(record, inherited);
    return record;
  }

  Record qos_record(const Qos& qos) {
    const QosUse& use = use_.qos[qos.name];
    Record record = {"QOS=" + qos.name};
    add_group_lines(record, qos.limits, use.total, spent_under(qos));
    record.push_back("MaxWallPJ=" + cap_text(qos.limits, "MaxWallDurationPerJob"));
    add_job_lines(record, qos.limits);
    record.push_back("MinTRESPJ=" + cap_text(qos.limits, "MinTRESPerJob"));
    record.push_back(fmt::format("Priority={}", qos.priority));
    add_holder_lines(record, qos.limits, "Account", use.by_account);
    add_holder_lines(record, qos.limits, "User", use.by_user);
    return record;
  }

  static std::string with_uid(const std::string& name) {
    const Result<posix::User> user = posix::find_user(name);
    return user ? fmt::format("{}({})", name, user->uid) : name;
  }

 private:
  std::string resources_against(const Limits& limits, std::string_view name, const Tres& used) const {
    const Tres maxima = config::maxima_of(limits, name);
    std::vector<std::string> items;
    items.reserve(resources_.size());
    for (const std::string& resource : resources_) {
      items.push_back(fmt::format("{}={}({})", resource,
                                  maxima.contains(resource) ? to_string(amount_of(maxima, resource)) : "N",
                                  to_string(amount_of(used, resource))));
    }
    return join(items);
  }

  // The negotiator sums a QoS's past use only toward the budgets that it has.
  SecondsByResource spent_under(const Qos& qos) const {
    SecondsByResource spent;
    for (const LimitUse& use : limits_.limits) {
      const Blocker& limit = use.limit;
      if (limit.key != "QoS " + qos.name) continue;
      if (limit.limit == "GrpWall") spent["wall"] = limit.used.real();
      if (limit.limit == "GrpTRESMins") spent[limit.resource] = limit.used.real() * 60;
    }
    return spent;
  }

  void add_group_lines(Record& record, const Limits& limits, const PresentUse& use, SecondsByResource spent) const {
    Tres minutes;
    for (const auto& [name, seconds] : spent) minutes[name] = Amount::whole(static_cast<int64_t>(seconds / 60));
    const std::string wall = cap_text(limits, "GrpWall");
    record.insert(
        record.end(),
        {fmt::format("GrpJobs={} GrpJobsAccrue={}", count_against(limits, "GrpJobs", use.running),
                     count_against(limits, "GrpJobsAccrue", use.waiting)),
         fmt::format("GrpSubmitJobs={} GrpWall={}({:.2f})", count_against(limits, "GrpSubmitJobs", use.queued),
                     wall.empty() ? "N" : wall, spent["wall"] / 60),
         "GrpTRES=" + resources_against(limits, "GrpTRES", use.held),
         "GrpTRESMins=" + resources_against(limits, "GrpTRESMins", minutes),
         "GrpTRESRunMins=" + resources_against(limits, "GrpTRESRunMins", use.minutes_held)});
  }

  static void add_job_lines(Record& record, const Limits& limits) {
    record.insert(record.end(),
                  {"MaxTRESPJ=" + cap_text(limits, "MaxTRESPerJob"), "MaxTRESPN=" + cap_text(limits, "MaxTRESPerNode"),
                   "MaxTRESMinsPJ=" + cap_text(limits, "MaxTRESMinsPerJob")});
  }

  void add_holder_lines(Record& record, const Limits& limits, const std::string& kind,
                        const std::map<std::string, PresentUse>& holders) const {
    record.push_back(kind + " Limits");
    if (holders.empty()) record.push_back(fmt::format("    No {}s", kind));
    for (const auto& [name, use] : holders) {
      record.push_back("  " + (kind == "User" ? with_uid(name) : name));
      record.push_back(fmt::format("    MaxJobsP{0}={1} MaxJobsAccrueP{0}={2} MaxSubmitJobsP{0}={3}", kind[0],
                                   count_against(limits, "MaxJobsPer" + kind, use.running),
                                   count_against(limits, "MaxJobsAccruePer" + kind, use.waiting),
                                   count_against(limits, "MaxSubmitJobsPer" + kind, use.queued)));
      record.push_back(
          fmt::format("    MaxTRESP{}={}", kind[0], resources_against(limits, "MaxTRESPer" + kind, use.held)));
    }
  }

  const Policy& policy_;
  AssociationUse use_;
  std::vector<std::string> resources_;
  const LimitList& limits_;
  std::map<std::pair<std::string, std::string>, Share> shares_;
};

}  // namespace

Status show_associations(const ShowRequest& request) {
  ALLOT_ASSIGN(const AssociationChoice choice, association_choice(request.words));
  ALLOT_ASSIGN(Policy policy, fetch_policy(request.client));
  ALLOT_ASSIGN(const PoolJobs jobs, request.client.call<PoolJobs>(ListPoolJobs{}));
  ALLOT_ASSIGN(const ShareList shares, request.client.call<ShareList>(ListShares{}));
  ALLOT_ASSIGN(const LimitList limits, request.client.call<LimitList>(ListLimits{}));
  const config::Rulebook rules(std::move(policy));
  const Accounts& accounts = rules.policy().accounts;
  AssociationReport report(rules, jobs, shares, limits);
  fmt::print("Current Association Manager state\n");
  if (passes(choice.sections, "users")) {
    fmt::print("\nUser Records\n\n");
    for (const auto& [name, user] : accounts.users) {
      if (!passes(choice.users, name)) continue;
      const char* level = user.level == AdminLevel::none      ? "None"
                          : user.level == AdminLevel::operate ? "Operator"
                                                              : "Administrator";
      fmt::print("UserName={} DefAccount={} AdminLevel={}\n", AssociationReport::with_uid(name), user.default_account,
                 level);
    }
  }
  if (passes(choice.sections, "assoc")) {
    fmt::print("\nAssociation Records\n\n");
    size_t number = 0;
    for (const Association* association : config::all_associations(accounts)) {
      ++number;
      if (passes(choice.accounts, association->account) &&
          (association->user.empty() || passes(choice.users, association->user)))
        print_record(request, report.association_record(*association, number), kAssociationStyle);
    }
  }
  if (passes(choice.sections, "qos")) {
    fmt::print("\nQOS Records\n\n");
    for (const auto& [name, qos] : accounts.qos) {
      if (passes(choice.qos, name)) print_record(request, report.qos_record(qos), kAssociationStyle);
    }
  }
  return {};
}

}  // namespace allot::tools::slurm
