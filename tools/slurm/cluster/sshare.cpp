#include <algorithm>
#include <cmath>

#include "config/accounts/tree.h"
#include "config/rules/limit_fields.h"
#include "config/rules/resource_kinds.h"
#include "schema/posix/users.h"
#include "schema/proto/report.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"
#include "tools/slurm/association_use.h"
#include "tools/slurm/commands.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/layout.h"

namespace allot::tools::slurm {
namespace {

struct ShareRow {
  const Share* share = nullptr;
  const Policy* policy = nullptr;
  const std::vector<std::string>* resources = nullptr;
  const Association* association = nullptr;  // null for a user whom the store does not know
  Tres minutes_held;
};

using Sharer = const ShareRow&;

std::string share_fraction(double value) {
  return fmt::format("{:.6f}", value);
}

bool is_top(Sharer row) {
  return row.share->depth == 0;
}

std::string raw_shares(Sharer row) {
  if (row.association != nullptr && row.association->shares_of_parent) return "parent";
  return is_top(row) ? "" : std::to_string(row.share->raw_shares);
}

std::string each_resource(Sharer row, int64_t (*figure)(Sharer, const std::string&)) {
  std::vector<std::string> items;
  for (const std::string& name : *row.resources) items.push_back(fmt::format("{}={}", name, figure(row, name)));
  return join(items);
}

int64_t minutes_spent(Sharer row, const std::string& name) {
  const auto found = row.share->tres_seconds.find(name);
  return found == row.share->tres_seconds.end() ? 0 : static_cast<int64_t>(found->second / 60);
}

const std::vector<Field<ShareRow>>& share_fields() {
  static const std::vector<Field<ShareRow>> fields = {
      {{"Account", 0, "", -20}, [](Sharer r) { return std::string(r.share->depth, ' ') + r.share->account; }},
      {{"Cluster"}, [](Sharer r) { return r.policy->settings.cluster_name; }},
      {{"EffectvUsage", 0, "", 13}, [](Sharer r) { return share_fraction(r.share->effective_usage); }},
      {{"FairShare"}, [](Sharer r) { return r.share->user.empty() ? "" : share_fraction(r.share->fair_share); }},
      {{"GrpTRESMins", 0, "", 30},
       [](Sharer r) {
         return r.association ? format_tres(config::maxima_of(r.association->limits, "GrpTRESMins")) : "";
       }},
      {{"GrpTRESRaw", 0, "", 30}, [](Sharer r) { return each_resource(r, minutes_spent); }},
      {{"LevelFS"}, [](Sharer r) { return is_top(r) ? "" : share_fraction(r.share->level_fair_share); }},
      {{"NormShares", 0, "", 11}, [](Sharer r) { return share_fraction(is_top(r) ? 0 : r.share->normal_shares); }},
      {{"NormUsage", 0, "", 11}, [](Sharer r) { return is_top(r) ? "" : share_fraction(r.share->normal_usage); }},
      {{"RawShares"}, raw_shares},
      {{"RawUsage", 0, "", 11}, [](Sharer r) { return std::to_string(std::llround(r.share->raw_usage)); }},
      {{"TRESRunMins", 0, "", 30},
       [](Sharer r) {
         return each_resource(
             r, [](Sharer s, const std::string& name) { return amount_of(s.minutes_held, name).floor(); });
       }},
      {{"User"}, [](Sharer r) { return r.share->user; }},
  };
  return fields;
}

const Association* association_of(const Accounts& accounts, const Share& share) {
  if (share.user.empty()) {
    const auto account = accounts.accounts.find(share.account);
    return account == accounts.accounts.end() ? nullptr : &account->second.association;
  }
  const auto user = accounts.users.find(share.user);
  return user == accounts.users.end() ? nullptr : config::find_association(user->second, share.account, "");
}

// Only root takes users who are not its members.
bool has_left(const Accounts& accounts, const Share& share) {
  if (share.user.empty() || share.account == config::kRootAccount) return false;
  const auto user = accounts.users.find(share.user);
  return user == accounts.users.end() || std::ranges::find(user->second.associations, share.account,
                                                           &Association::account) == user->second.associations.end();
}

Result<int> run_sshare(const Arguments& arguments) {
  const std::vector<FieldLabel> labels = labels_of(share_fields());
  if (arguments.has("helpformat")) {
    write_out(field_names(labels));
    return 0;
  }
  if (!arguments.operands.empty()) return fail("Unrecognized option: {}", arguments.operands[0]);
  const std::string usual = arguments.has("long") ? "Account,User,RawShares,NormShares,RawUsage,NormUsage,EffectvUsage,"
                                                    "FairShare,LevelFS,GrpTRESMins,TRESRunMins"
                                                  : "Account,User,RawShares,NormShares,RawUsage,EffectvUsage,FairShare";
  ALLOT_ASSIGN(const Layout layout, ruled_layout(arguments.value("format").value_or(usual), labels, arguments));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(Policy policy, fetch_policy(client));
  ALLOT_ASSIGN(const ShareList shares, client.call<ShareList>(ListShares{}));
  ALLOT_ASSIGN(const PoolJobs jobs, client.call<PoolJobs>(ListPoolJobs{}));
  const config::Rulebook rules(std::move(policy));
  AssociationUse use = AssociationUse::of(rules, jobs);
  const std::vector<std::string> resources = config::tracked_resources(rules.policy().settings);
  const std::vector<std::string> accounts = split_list(to_lower(join(listed(arguments, "accounts"))), ",");
  std::vector<std::string> users = listed(arguments, "users");
  if (users.empty()) users = {posix::current_user().name};
  if (arguments.has("all")) users.clear();

  std::vector<ShareRow> rows;
  for (const Share& share : shares.tree) {
    if (!passes(accounts, to_lower(share.account)) ||
        (share.user.empty() ? arguments.has("Users") : !passes(users, share.user)))
      continue;
    if (has_left(rules.policy().accounts, share)) continue;
    const Association* association = association_of(rules.policy().accounts, share);
    const PresentUse& present =
        share.user.empty() ? use.associations[association] : use.users[{share.account, share.user}];
    rows.push_back({&share, &rules.policy(), &resources, association, present.minutes_held});
  }
  print_rows(layout, share_fields(), rows, arguments);
  return 0;
}

}  // namespace

Command sshare_command() {
  return {.name = "sshare",
          .summary = "Show shares, use and fair share, as Slurm's sshare does",
          .usage = "[options]",
          .options = with_ruled_options({{"accounts", 'A', Takes::value, "LIST", "only these accounts"},
                                         {"all", 'a', Takes::nothing, "", "every user, and not only you"},
                                         {"format", 'o', Takes::value, "LIST", "columns, as in Account,User,FairShare"},
                                         {"helpformat", 'e', Takes::nothing, "", "list the columns"},
                                         {"long", 'l', Takes::nothing, "", "more columns"},
                                         {"users", 'u', Takes::value, "LIST", "these users, in place of you"},
                                         {"Users", 'U', Takes::nothing, "", "leave out the accounts' own lines"}}),
          .examples = "sshare -U\nsshare -a -l -A lab",
          .run = as_slurm<run_sshare>};
}

}  // namespace allot::tools::slurm
