#include "tools/accounts/manage.h"

#include <array>
#include <cstdio>
#include <iostream>

#include <unistd.h>

#include "config/accounts/editor.h"
#include "config/accounts/words.h"
#include "schema/posix/files.h"
#include "schema/posix/users.h"
#include "schema/proto/pool_calls.h"
#include "tools/accounts/script.h"
#include "tools/accounts/store_view.h"
#include "tools/client/client.h"
#include "tools/slurm/conventions.h"

namespace allot::tools {
namespace {

Result<StoreListing> listing_for(Client& client, const Policy& policy, const Statement& statement,
                                 const StoreFilter& filter) {
  const Accounts& store = policy.accounts;
  if (!lets_through(filter.clusters, policy.settings.cluster_name))
    return fail("there is no cluster '{}'; this one is {}", join(filter.clusters), policy.settings.cluster_name);
  switch (statement.subject) {
    case Subject::pool: {
      for (const std::string& name : filter.names) ALLOT_TRY(config::pool_id(store, name));
      ALLOT_ASSIGN(const auto use, client.call<ResourcePoolList>(ListResourcePools{}));
      return pool_listing(store, use, filter);
    }
    case Subject::job_template:
      for (const std::string& name : filter.names) ALLOT_TRY(config::require_named(store.templates, "template", name));
      return template_listing(store, filter);
    case Subject::change: {
      ALLOT_ASSIGN(const auto log, client.call<ChangeList>(ListChanges{}));
      return change_listing(log, filter);
    }
    case Subject::coordinator:
      return coordinator_listing(store, filter);
    case Subject::tres:
      return tres_listing(policy.settings, filter);
    case Subject::reservation:
      return reservation_listing(policy, filter);
    case Subject::problem:
      return problem_listing(policy);
    case Subject::wckey:
    case Subject::resource:
    case Subject::federation:
    case Subject::instance:
      return empty_listing(statement.subject);
    case Subject::event: {
      ALLOT_ASSIGN(const auto machines, client.call<MachineList>(ListMachines{}));
      return event_listing(policy.settings, machines, filter);
    }
    case Subject::job:
      return fail("jobs are listed by sacct");
    case Subject::stats:
      return fail("stats are of slurmdbd, which a pool does not have; sdiag has the scheduler's");
    default:
      if (statement.dialect == Dialect::slurm || statement.subject == Subject::association ||
          statement.subject == Subject::cluster)
        return slurm_store_listing(policy, statement, filter);
      return crane_store_listing(policy, statement.subject, filter);
  }
}

// With -P, a format is for the main table if it can be, and otherwise for the partition limits alone.
Result<std::string> with_partition_limits(const StoreListing& main, const StoreListing& limits,
                                          const Statement& statement, bool json) {
  const Result<StoreListing> chosen = choose_columns(main, statement.format);
  if (!chosen) {
    const Result<StoreListing> alone = choose_columns(limits, statement.format);
    if (!alone) return chosen.error();
    return json ? json_listing(*alone) : boxed_listing(*alone);
  }
  if (!json) return boxed_listing(*chosen) + boxed_listing(limits);
  const bool of_users = statement.subject == Subject::user;
  return json_listing(main, {&limits, "PartitionLimits", split_list(of_users ? "Account,UserName" : "Name")});
}

Result<std::string> show_store(const Statement& statement, const Arguments& arguments) {
  ALLOT_ASSIGN(const StoreFilter filter, read_store_filter(statement));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Policy policy, fetch_store_policy(client));
  if (statement.subject == Subject::runaway_job)
    return fmt::format("Runaway Jobs: No runaway jobs found on cluster {}\n", policy.settings.cluster_name);
  if (statement.subject == Subject::configuration)
    return fmt::format("ClusterName            = {}\nSLURM_VERSION          = {}\nTrackWCKey             = No\n",
                       policy.settings.cluster_name, slurm::kSlurmRelease);
  ALLOT_ASSIGN(StoreListing listing, listing_for(client, policy, statement, filter));
  const bool json = arguments.has("json");
  if (arguments.has("partition-limit")) {
    if (statement.subject != Subject::account && statement.subject != Subject::user)
      return fail("only accounts and users have partition limits");
    return with_partition_limits(listing, partition_limit_listing(policy.accounts, statement.subject, filter),
                                 statement, json);
  }
  if (json) listing.usual.clear();
  ALLOT_ASSIGN(listing, choose_columns(listing, statement.format));
  if (json) return json_listing(listing);
  if (statement.dialect == Dialect::crane) return boxed_listing(listing);
  const bool closing_bar = arguments.has("parsable");
  return slurm_listing(listing, {!arguments.has("noheader"), closing_bar || arguments.has("parsable2"), closing_bar});
}

Result<AccountsEdited> send_edits(const EditAccounts& request) {
  ALLOT_ASSIGN(Client client, Client::connect());
  return client.call<AccountsEdited>(request);
}

std::string outcome_of(const Statement& statement, const std::vector<std::string>& names, bool dry_run) {
  if (statement.subject == Subject::cluster && statement.set.empty())
    return fmt::format("Cluster {} exists already.\n", join(names));
  constexpr std::array kDone{"Added", "Modified", "Deleted", "Blocked", "Unblocked"};
  const std::string_view done = kDone.at(static_cast<size_t>(statement.verb.value_or(EditVerb::modify)));
  return fmt::format("{} {} {}.\n", dry_run ? "Would have " + to_lower(done) : std::string(done),
                     subject_noun(statement.subject), join(names, ", "));
}

Result<std::string> change_store(const Statement& statement, const Arguments& arguments) {
  ALLOT_ASSIGN(const AccountEdit edit, edit_of(statement));
  if (arguments.has("partition-limit"))
    return fail("-P is for show; to set a limit in a partition, put Partition=NAME in the where clause");
  const bool dry_run = arguments.has("dry-run");
  if (statement.dialect == Dialect::slurm)
    ALLOT_TRY(confirm_edits({.edits = {edit}}, subject_noun(statement.subject), arguments));
  ALLOT_ASSIGN(const AccountsEdited edited, send_edits({.edits = {edit}, .dry_run = dry_run, .with_effects = dry_run}));
  for (const std::string& name : edited.names) {
    if (edit.entity == Entity::user && edit.verb == EditVerb::add && !posix::find_user(name))
      warn(fmt::format("this machine has no user named {}", name));
  }
  if (arguments.has("json")) {
    StoreListing listing;
    for (const std::string& name : edited.names) listing.records.push_back({{"Name", name}});
    return json_listing(listing);
  }
  if (arguments.has("quiet")) return std::string();
  std::string text = outcome_of(statement, edited.names, dry_run);
  for (const std::string& line : edited.effects) text += printable(line) + "\n";
  return text;
}

}  // namespace

Result<Policy> fetch_store_policy(Client& client) {
  ALLOT_ASSIGN(Policy policy, client.call<Policy>(GetPolicy{}));
  config::add_initial_accounts(policy.accounts);
  return policy;
}

// A script is never asked, so it need not say -i.
Status confirm_edits(EditAccounts request, std::string_view noun, const Arguments& arguments) {
  if (arguments.has("readonly")) return fail("nothing can be changed with --readonly");
  if (arguments.has("immediate") || arguments.has("dry-run") || isatty(STDIN_FILENO) == 0) return {};
  request.dry_run = true;
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Answer answer, client.exchange(make_call(request)));
  ALLOT_ASSIGN(const auto trial, read_answer<AccountsEdited>(answer));
  fmt::print("This affects {} {}. Commit it? (N/y): ", noun, config::some_of(trial.names));
  std::fflush(stdout);
  std::string reply;
  std::getline(std::cin, reply);
  if (!parse_boolean(trim(reply)).value_or(false)) return fail("nothing was changed");
  return {};
}

Result<EditAccounts> edits_of_dump(std::string_view text, const std::string& file, const LoadOptions& options) {
  ALLOT_ASSIGN(const std::vector<DumpLine> lines, parse_dump(text, file));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Policy policy, fetch_store_policy(client));
  std::vector<std::string> warnings;
  ALLOT_ASSIGN(EditAccounts request, load_edits(lines, policy, options, warnings));
  for (const std::string& warning : warnings) warn(warning);
  return request;
}

Result<int> run_statement(const Statement& statement, const Arguments& arguments) {
  ALLOT_ASSIGN(const std::string text,
               statement.verb ? change_store(statement, arguments) : show_store(statement, arguments));
  fmt::print("{}", text);
  return 0;
}

Result<int> run_cacctmgr(const Arguments& arguments, std::string_view verb) {
  std::vector<std::string> words = arguments.operands;
  if (!verb.empty()) words.emplace(words.begin(), verb);
  ALLOT_ASSIGN(const Statement statement, parse_statement(words, Dialect::crane));
  return run_statement(statement, arguments);
}

Result<int> run_cluscfg(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands;
  const std::string verb = words.empty() ? "" : to_lower(words[0]);
  if (verb == "setparams" && words.size() > 1) {
    ALLOT_TRY(send_edits({.edits = {parameters_edit({words.begin() + 1, words.end()})}}));
    return 0;
  }
  if (verb != "listparams" || words.size() > 1)
    return fail("use `cluscfg listparams` or `cluscfg setparams NAME=VALUE...`");
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Policy policy, fetch_store_policy(client));
  const SchedulerParameters& set = policy.accounts.parameters;
  fmt::print("EnablePools    : {}\nSchedulingMode : {}\nPreemptionType : {}\n", set.pools_enabled ? "True" : "False",
             set.balanced ? "Balanced" : "Queued", set.immediate_preemption ? "Immediate" : "Graceful");
  return 0;
}

Result<int> run_set_cluster_property(const Arguments& arguments) {
  std::vector<std::string> warnings;
  ALLOT_ASSIGN(const AccountEdit edit, cmdlet_edit(arguments.operands, warnings));
  ALLOT_TRY(send_edits({.edits = {edit}}));
  for (const std::string& warning : warnings) warn(warning);
  return 0;
}

Result<int> run_store_export(const Arguments& arguments) {
  if (!arguments.operands.empty())
    return fail("the script goes to standard output: allot export >{}", arguments.operands[0]);
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Policy policy, fetch_store_policy(client));
  fmt::print("{}", export_script(policy));
  return 0;
}

Result<int> run_store_import(const Arguments& arguments) {
  if (arguments.operands.size() > 1) return fail("give one file, or none to read standard input");
  const bool from_input = arguments.operands.empty() || arguments.operands[0] == "-";
  const std::string file = from_input ? "standard input" : arguments.operands[0];
  ALLOT_ASSIGN(const std::string text,
               from_input ? std::string(std::istreambuf_iterator<char>(std::cin), {}) : posix::read_file(file));
  ALLOT_ASSIGN(EditAccounts request,
               is_dump(text) ? edits_of_dump(text, file, {.clean = arguments.has("replace")})
                             : parse_script(text, file, arguments.has("sacctmgr") ? Dialect::slurm : Dialect::crane));
  if (request.edits.empty() && !request.replace) return fail("{} has no commands", file);
  request.replace = request.replace || arguments.has("replace");
  request.dry_run = arguments.has("dry-run");
  ALLOT_TRY(send_edits(request));
  fmt::print("{} {} command{}{}.\n", request.dry_run ? "Would apply" : "Applied", request.edits.size(),
             request.edits.size() == 1 ? "" : "s", request.replace ? ", in place of what the store held" : "");
  return 0;
}

}  // namespace allot::tools
