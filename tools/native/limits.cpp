#include <algorithm>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/json/reports.h"
#include "schema/posix/users.h"
#include "schema/resources/amount.h"
#include "tools/client/client.h"
#include "tools/native/commands.h"
#include "tools/native/licence_details.h"
#include "tools/native/pool_tables.h"

namespace allot::tools::native {
namespace {

// People also know a licence by its server's name for it.
std::string limit_hint(const LimitList& list, const std::string& name, const std::vector<std::string>& known) {
  for (const LimitUse& use : list.limits) {
    if (use.report && iequals(use.report->feature, name)) return fmt::format("; did you mean {}?", use.limit.limit);
  }
  return suggestion(name, known);
}

Status keep_named_limits(LimitList& list, const std::vector<std::string>& words) {
  std::vector<std::string> known;
  for (const std::vector<LimitUse>* part : {&list.limits, &list.others}) {
    for (const LimitUse& use : *part) known.push_back(to_lower(use.limit.limit));
  }
  std::vector<std::string> wanted;
  for (const std::string& word : words) {
    for (const std::string& name : contains(known, to_lower(word)) ? std::vector{word} : split_list(word, ",")) {
      const std::string bare = name.substr(istarts_with(name, kTokenPrefix) ? kTokenPrefix.size() : 0);
      if (!contains(known, wanted.emplace_back(to_lower(bare))))
        return fail("no limit named {} is set or in use{}", printable(name), limit_hint(list, bare, known));
    }
  }
  if (wanted.empty()) return fail("the name of a limit is empty");
  for (std::vector<LimitUse>* part : {&list.limits, &list.others})
    std::erase_if(*part, [&](const LimitUse& use) { return !contains(wanted, to_lower(use.limit.limit)); });
  return {};
}

Result<int> limits_main(const Arguments& arguments) {
  const ListLimits request = {
      .user = arguments.has("me") ? posix::current_user().name : arguments.value("user").value_or(""),
      .with_holders = arguments.has("holders") || arguments.has("json") || !arguments.operands.empty(),
  };
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Answer answer, client.exchange(make_call(request)));
  ALLOT_ASSIGN(LimitList list, read_answer<LimitList>(answer));
  if (!arguments.operands.empty()) ALLOT_TRY(keep_named_limits(list, arguments.operands));
  if (arguments.has("json")) {
    fmt::print("{}\n", to_json(list));
    return 0;
  }
  fmt::print("{}", list.limits.empty() && list.others.empty() ? "No limits are set or in use.\n" : limit_table(list));
  for (const LimitUse& use : list.limits) {
    if (request.with_holders) fmt::print("{}", licence_details(use, read_clocks().wall));
  }
  for (const LimitUse& use : list.limits) {
    if (use.asking.empty()) continue;
    fmt::print("Running jobs that wait for {}{}: {}\n", printable(use.limit.limit),
               use.limit.key.empty() ? "" : " of " + printable(use.limit.key), printable(holders_in_words(use.asking)));
  }
  ALLOT_ASSIGN(const PoolHealth health, client.call<PoolHealth>(GetHealth{}));
  std::fflush(stdout);
  for (const std::string& problem : pool_problems(health)) warn(printable(problem));
  return 0;
}

}  // namespace

Command limits_command() {
  return {
      .name = "limits",
      .summary = "Show each limit's use against its maximum",
      .usage = "[options] [LIMIT...]",
      .options =
          {
              {"me", 0, Takes::nothing, "", "the limits that apply to you, and how much each has left"},
              {"user", 'u', Takes::value, "USER", "the same for another user"},
              {"holders", 0, Takes::nothing, "", "also the users and jobs that hold each"},
              {"json", 0, Takes::nothing, "", "as JSON"},
          },
      .notes =
          "WAITING counts the jobs that a limit does not let start. OUTSIDE is what its licence server or probe finds\n"
          "in use elsewhere. Name a licence to see who holds those seats.",
      .examples = "allot limits\nallot limits --me\nallot limits matlab",
      .run = limits_main,
      .heading = Heading::pool,
  };
}

}  // namespace allot::tools::native
