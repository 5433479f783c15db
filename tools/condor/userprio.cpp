// condor_userprio.
#include <algorithm>

#include "schema/proto/report.h"
#include "tools/cli/table.h"
#include "tools/client/ad_output.h"
#include "tools/client/client.h"
#include "tools/condor/commands.h"

namespace allot::tools::condor {
namespace {

std::string submitter_name(const Share& share) {
  return share.user.empty() ? share.account : share.user;
}

double cpus_in_use(const Share& share) {
  const auto found = share.running.find("cpu");
  return found == share.running.end() ? 0 : found->second.real();
}

classad::Ad submitter_ad(const Share& share) {
  classad::Ad ad;
  ad.set("Name", submitter_name(share));
  ad.set("FairShare", share.fair_share);
  ad.set("ResourcesUsed", cpus_in_use(share));
  ad.set("WeightedAccumulatedUsage", share.raw_usage);
  return ad;
}

// One ad: the tokens in use, then each submitter's attributes with its number after their names.
Status print_accountant(Client& client, const std::vector<Share>& users) {
  ALLOT_ASSIGN(LimitList list, client.call<LimitList>(ListLimits{}));
  std::ranges::sort(list.limits, {}, [](const LimitUse& use) { return use.limit.limit; });
  for (const LimitUse& use : list.limits) {
    if (use.limit.kind != BlockKind::token) continue;
    std::string name = use.limit.limit;
    std::ranges::replace(name, '.', '_');
    fmt::print("ConcurrencyLimit_{} = {:f}\n", printable(name), use.limit.used.real());
  }
  fmt::print("NumSubmittors = {}\n", users.size());
  for (size_t i = 0; i < users.size(); ++i) {
    for (const auto& [name, value] : submitter_ad(users[i]).own_text()) fmt::print("{}{} = {}\n", name, i + 1, value);
  }
  return {};
}

Result<int> run_userprio(const Arguments& arguments) {
  if (arguments.has("setfactor") || arguments.has("resetusage")) {
    return fail("shares and usage are kept with the accounts; use `sacctmgr modify user NAME set fairshare=N`");
  }
  ALLOT_ASSIGN(AdOutput output, AdOutput::from(arguments));
  ALLOT_ASSIGN(const classad::Expr constraint, constraint_of(arguments));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(ShareList shares, client.call<ShareList>(ListShares{}));
  std::erase_if(shares.users, [&](const Share& share) {
    return !meets(submitter_ad(share), constraint) ||
           (!arguments.operands.empty() && !contains(arguments.operands, submitter_name(share)));
  });
  std::ranges::stable_sort(shares.users, {}, &Share::raw_usage);
  if (arguments.has("long") && !arguments.has("json") && !arguments.has("attributes")) {
    ALLOT_TRY(print_accountant(client, shares.users));
  } else if (output.chosen()) {
    for (const Share& share : shares.users) output.print(submitter_ad(share));
    output.finish();
  } else {
    Table table = {{"User Name", "Res In Use", "Usage (decayed hrs)"}};
    for (const Share& share : shares.users) {
      table.push_back({submitter_name(share), fmt::format("{:g}", cpus_in_use(share)),
                       fmt::format("{:.2f}", share.raw_usage / 3600)});
    }
    fmt::print("{}Number of users: {}\n", plain_table(table), shares.users.size());
  }
  return 0;
}

}  // namespace

Command userprio_command() {
  return {
      .name = "condor_userprio",
      .borrowed = true,
      .summary = "Show each user's recent use, the least first",
      .usage = "[options] [USER]...",
      .syntax = Syntax::condor,
      .options = with_ad_output_options({
          {"all|allusers|most|usage|priority", 0, Takes::nothing, "", ""},  // the one table has all users and columns
          {"setfactor|setprio", 0, Takes::two_values, "USER VALUE", ""},
          {"resetusage", 0, Takes::value, "USER", ""},
      }),
      .notes = "With -long it also prints how much of each concurrency limit is in use.",
      .examples = "condor_userprio\ncondor_userprio -l | grep ConcurrencyLimit",
      .run = run_userprio,
  };
}

}  // namespace allot::tools::condor
