#include "config/ignored_keys.h"
#include "schema/base/text.h"
#include "schema/proto/policy.h"
#include "schema/proto/pool_calls.h"
#include "tools/client/client.h"
#include "tools/native/commands.h"
#include "tools/native/configuration_check.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

Result<std::string> path_to_check(const Arguments& arguments) {
  if (arguments.operands.size() > 1) return fail("give one file or folder");
  if (!arguments.operands.empty()) return arguments.operands.front();
  Result<Client> client = Client::connect();
  if (!client) return fail("give the file or folder to check; no pool is running to say which it reads");
  ALLOT_ASSIGN(const Policy policy, client->call<Policy>(GetPolicy{}));
  if (policy.settings.source.empty())
    return fail("give the file or folder to check; this pool was started without one");
  return policy.settings.source;
}

Result<int> check_main(const Arguments& arguments) {
  ALLOT_ASSIGN(const std::string path, path_to_check(arguments));
  const Result<config::LoadedSettings> loaded = load_and_check(path);
  if (!loaded) {
    fmt::print(stderr, "{}\nallot check: {} cannot be used\n", loaded.error().message, path);
    return 1;
  }
  for (const std::string& warning : loaded->warnings) warn(warning);
  fmt::print("{}", describe_ignored_keys(config::sort_ignored_keys(*loaded), arguments.has("all")));
  const Settings& settings = loaded->settings;
  const auto size_of = [](const auto& list) { return static_cast<int64_t>(list.size()); };
  fmt::print("{} is valid: {}, {}, {}, {}\n", path, counted(size_of(settings.nodes), "named machine"),
             counted(size_of(settings.partitions), "partition"),
             counted(size_of(settings.tokens.limits) + size_of(settings.limits), "named limit"),
             counted(size_of(settings.reserves), "reserve"));
  return 0;
}

Result<int> reconfig_main(const Arguments& arguments) {
  if (!arguments.operands.empty())
    return fail("it takes no file: the pool reads the one that `allot up --config` was given");
  ALLOT_ASSIGN(Client client, Client::connect());
  if (!arguments.has("dry-run")) {
    ALLOT_TRY(client.call<Done>(Reconfigure{}));
    fmt::print("The configuration is in force\n");
    return 0;
  }
  ALLOT_ASSIGN(const ReloadEffects effects, client.call<ReloadEffects>(Reconfigure{.dry_run = true}));
  for (const std::string& line : effects.lines) fmt::print("{}\n", printable(line));
  return 0;
}

}  // namespace

Command check_command() {
  return {
      .name = "check",
      .summary = "Check a configuration, and say what the keys that Allot ignores will change",
      .usage = "[--all] [FILE|FOLDER]",
      .options = {{"all", 'a', Takes::nothing, "", "also name the ignored keys that change nothing for jobs"}},
      .notes = "With no file it checks the one that the running pool reads. It changes nothing.",
      .examples = "allot check site.conf\nallot check /etc/slurm/slurm.conf",
      .run = check_main,
      .heading = Heading::admin,
  };
}

Command reconfig_command() {
  return {
      .name = "reconfig",
      .summary = "Read the configuration again, all or nothing",
      .usage = "[--dry-run]",
      .options = {{"dry-run", 'n', Takes::nothing, "", "only show what it would do to the jobs that are there now"}},
      .notes = "No running job is stopped. If the configuration has a fault, the old one stays in force.",
      .examples = "allot reconfig --dry-run\nallot reconfig",
      .run = reconfig_main,
      .heading = Heading::admin,
  };
}

}  // namespace allot::tools::native
