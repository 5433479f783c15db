// condor_config_val, condor_reconfig and condor_version.
#include "config/language/configuration.h"

#include <algorithm>
#include <cstdio>

#include <unistd.h>

#include "config/language/condition.h"
#include "config/language/predefined.h"
#include "schema/classad/evaluate.h"
#include "schema/posix/process.h"
#include "schema/proto/policy.h"
#include "schema/proto/pool_calls.h"
#include "tools/client/client.h"
#include "tools/condor/commands.h"

namespace allot::tools::condor {
namespace {

config::MacroSet predefined_only() {
  config::MacroSet macros;
  for (const auto& [name, value] : config::predefined_macros(""))
    macros.set(name, value, std::string(config::kBuiltInOrigin));
  return macros;
}

// What CONDOR_CONFIG names, if it is set. Otherwise the values that the pool has in force, which need no file here.
Result<config::Configuration> configuration_to_show(const Arguments& arguments) {
  std::string subsystem = arguments.value("subsystem").value_or(arguments.has("negotiator") ? "NEGOTIATOR" : "");
  const std::optional<std::string> path =
      arguments.has("root-config") ? arguments.value("root-config") : posix::environment_value("CONDOR_CONFIG");
  if (path && !arguments.has("negotiator"))
    return config::read_configuration(*path == "ONLY_ENV" ? "" : *path, subsystem);

  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Policy policy, client.call<Policy>(GetPolicy{}));
  const std::string& source = policy.settings.source;
  // Only the files know how and where a value was written.
  if ((arguments.has("raw") || arguments.has("verbose") || arguments.has("config")) && !source.empty())
    return config::read_configuration(source, subsystem);
  config::Configuration in_force;
  if (!arguments.has("dump")) in_force.macros = predefined_only();
  for (const auto& [name, value] : policy.settings.values) {
    std::string escaped;
    for (const char c : value) escaped += c == '$' ? std::string("$(DOLLAR)") : std::string(1, c);
    in_force.macros.set(name, escaped, source);
  }
  in_force.macros.prefer(subsystem);
  return in_force;
}

Result<std::string> shown_value(const config::Configuration& configuration, const config::Macro& macro,
                                const Arguments& arguments) {
  if (arguments.has("raw")) return macro.value;
  ALLOT_ASSIGN(const std::optional<std::string> expanded, configuration.value_of(macro.name));
  const std::string value = expanded.value_or("");
  const Result<classad::Expr> expr = classad::Expr::parse(value);
  return arguments.has("evaluate") && expr ? classad::evaluate(*expr).display() : value;
}

Status print_macro(const config::Configuration& configuration, const config::Macro& macro, const Arguments& arguments) {
  ALLOT_ASSIGN(const std::string value, shown_value(configuration, macro, arguments));
  const bool named = arguments.has("dump") || arguments.has("verbose");
  fmt::print("{}{}\n", named ? macro.name + " = " : "", value);
  if (arguments.has("verbose")) fmt::print(" # at: {}\n # raw: {} = {}\n\n", macro.origin, macro.name, macro.value);
  return {};
}

Result<int> run_config_val(const Arguments& arguments) {
  const std::vector<std::string>& names = arguments.operands;
  if (names.empty() && !arguments.has("dump") && !arguments.has("config")) return fail("name a key, or give -dump");
  ALLOT_ASSIGN(const config::Configuration configuration, configuration_to_show(arguments));
  if (arguments.has("config")) fmt::print("Configuration sources:\n\t{}\n", join(configuration.files, "\n\t"));
  if (arguments.has("dump")) {
    for (const auto& [name, macro] : configuration.macros.all()) {
      const auto is_within = [key = to_lower(name)](const std::string& part) {
        return key.find(to_lower(part)) != std::string::npos;
      };
      if (names.empty() || std::ranges::any_of(names, is_within))
        ALLOT_TRY(print_macro(configuration, macro, arguments));
    }
    return 0;
  }
  int code = 0;
  for (const std::string& name : names) {
    if (const config::Macro* macro = configuration.macros.find(name); macro && !macro->value.empty()) {
      ALLOT_TRY(print_macro(configuration, *macro, arguments));
      continue;
    }
    std::fflush(stdout);
    fmt::print(stderr, "Not defined: {}\n", printable(name));
    code = 1;
  }
  return code;
}

Result<int> run_reconfig(const Arguments& arguments) {
  if (!arguments.operands.empty()) return fail("the configuration is the whole pool's, so it takes no machine's name");
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_TRY(client.call<Done>(Reconfigure{}));
  fmt::print("Sent \"Reconfig\" command to the pool\n");
  return 0;
}

// Tools choose their options by the first line, so it gives the release that Allot follows.
Result<int> run_version(const Arguments& arguments) {
  const config::Configuration host{predefined_only()};
  const auto value = [&](std::string_view name) { return host.value_of(name).value().value_or(""); };
  if (arguments.has("arch")) fmt::print("{}\n", value("ARCH"));
  if (arguments.has("opsys")) fmt::print("{}\n", value("OPSYS"));
  if (arguments.has("arch") || arguments.has("opsys")) return 0;
  fmt::print("$CondorVersion: {} 2026-03-01 PackageID: allot-" ALLOT_VERSION " $\n$CondorPlatform: {}-{}_{} $\n",
             config::kLanguageVersion, value("ARCH"), value("OPSYSNAME"), value("OPSYSMAJORVER"));
  return 0;
}

}  // namespace

std::vector<Command> config_commands() {
  return {
      {
          .name = "condor_version",
          .borrowed = true,
          .summary = "Print the release of HTCondor that these commands follow",
          .usage = "[-arch] [-opsys]",
          .syntax = Syntax::condor,
          .options = {{"arch", 0, Takes::nothing, "", "print only this host's architecture"},
                      {"opsys", 0, Takes::nothing, "", "print only its operating system"}},
          .examples = "condor_version",
          .run = run_version,
      },
      {
          .name = "condor_config_val",
          .borrowed = true,
          .summary = "Print values of the configuration",
          .usage = "[options] KEY...\n[options] -dump [PART_OF_KEY]...",
          .syntax = Syntax::condor,
          .options = {{"dump|summary", 0, Takes::nothing, "", "print every key that is set"},
                      {"verbose", 0, Takes::nothing, "", "also print where and how each was written"},
                      {"raw", 0, Takes::nothing, "", "do not expand macros"},
                      {"evaluate", 0, Takes::nothing, "", "evaluate each value as an expression"},
                      {"config", 0, Takes::nothing, "", "list the files that are read"},
                      {"subsystem", 0, Takes::value, "NAME", "let NAME.KEY stand in for KEY"},
                      {"negotiator", 0, Takes::nothing, "", "ask the pool, even if CONDOR_CONFIG is set"},
                      {"root-config", 0, Takes::value, "FILE", "read this file"},
                      {"expand", 0, Takes::nothing, "", ""}},
          .notes = "It reads the file that CONDOR_CONFIG names, or else asks the pool for the values in force.",
          .examples = "condor_config_val MATLAB_LIMIT\ncondor_config_val -dump LIMIT",
          .run = run_config_val,
      },
      {
          .name = "condor_reconfig",
          .borrowed = true,
          .summary = "Load the pool's configuration again, all or nothing",
          .usage = "",
          .syntax = Syntax::condor,
          .options = {{"all|full|negotiator|schedd|startd|master", 0, Takes::nothing, "", ""}},  // every daemon gets it
          .examples = "condor_reconfig",
          .run = run_reconfig,
      },
  };
}

}  // namespace allot::tools::condor
