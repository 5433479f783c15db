#include "tools/slurm/conventions.h"

#include <cstdio>

#include "schema/base/text.h"
#include "schema/posix/process.h"
#include "schema/proto/pool_calls.h"

namespace allot::tools::slurm {

namespace {

constexpr std::pair<std::string_view, std::string_view> kRefusedOptions[] = {
    {"yaml", "use --json, whose output a reader of YAML also takes"},
    {"associations", "associations have no numbers here; use --accounts and --user"},
    {"completion", "there is no log of completions apart from the history"},
    {"file", "there is no log of completions apart from the history"},
    {"flags", "a job's record does not say which of Slurm's schedulers started it"},
    {"reset", "the counts are worked out from the history, and start again at midnight"},
};

Status check_listing_options(const Arguments& arguments) {
  for (const auto& [name, why] : kRefusedOptions) {
    if (arguments.has(name)) return fail("--{} is not available: {}", name, why);
  }
  const std::string parser = arguments.value("json").value_or("");
  if (parser.empty() || parser == "latest" || parser.ends_with(kJsonVersion)) return {};
  return fail("--json={} is not available: the only data parser is {}", parser, kJsonVersion);
}

}  // namespace

std::vector<Option> with_json_options(std::vector<Option> options) {
  options.push_back({"json", 0, Takes::optional_value, kJsonVersion, "print JSON, in the form that Slurm does"});
  options.push_back({"yaml", 0, Takes::optional_value});
  return options;
}

Arguments with_variables(Arguments arguments,
                         std::initializer_list<std::pair<std::string_view, const char*>> variables) {
  for (const auto& [option, variable] : variables) {
    const std::string value = posix::environment_value(variable).value_or("");
    if (!value.empty() && !arguments.has(option)) arguments.options.push_back({option, {value}});
  }
  return arguments;
}

Result<int> run_as_slurm(CommandBody body, const Arguments& arguments) {
  if (arguments.has("version")) {
    print_version();
    return 0;
  }
  Status usable = check_listing_options(arguments);
  if (usable) usable = check_cluster_names(arguments.value("clusters").value_or(""));
  Result<int> code = usable ? body(arguments) : Result<int>(usable.error());
  if (code) return code;
  if (code.error().cause != RefusalCause::unknown_job) return located("error", code.error());
  fmt::print(stderr, "{}\n", code.error().message);
  return 1;
}

Error unknown_job() {
  return fail(RefusalCause::unknown_job, "slurm_load_jobs error: Invalid job id specified");
}

// Workflow tools take the second word for Slurm's release, and choose their options by it.
void print_version() {
  fmt::print("slurm {} (Allot {})\n", kSlurmRelease, ALLOT_VERSION);
}

Result<Policy> fetch_policy(Client& client) {
  return client.call<Policy>(GetPolicy{});
}

std::string cluster_name() {
  static const Result<Policy> policy = []() -> Result<Policy> {
    ALLOT_ASSIGN(Client client, Client::connect());
    return fetch_policy(client);
  }();
  return policy ? policy->settings.cluster_name : "";
}

Status check_cluster_names(std::string_view names) {
  if (names.empty() || iequals(names, "all")) return {};
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Policy policy, fetch_policy(client));
  for (const std::string& name : split_list(names)) {
    if (!iequals(name, policy.settings.cluster_name))
      return fail("no cluster '{}' is known: this one is '{}'", name, policy.settings.cluster_name);
  }
  return {};
}

std::vector<std::string> listed(const Arguments& arguments, std::string_view option) {
  return split_list(join(arguments.values(option)), ",");
}

bool passes(const std::vector<std::string>& filter, std::string_view value) {
  return filter.empty() || contains(filter, value);
}

std::optional<std::string> option_or_variable(const Arguments& arguments, std::string_view option,
                                              const char* variable) {
  return arguments.has(option) ? arguments.value(option) : posix::environment_value(variable);
}

bool abbreviates(std::string_view word, std::string_view name, size_t shortest) {
  return word.size() >= shortest && istarts_with(name, word);
}

Result<Assignment> parse_assignment(std::string_view word) {
  const size_t mark = word.find('=');
  if (mark == 0 || mark == std::string_view::npos) return fail("'{}' is not of the form Key=value", word);
  return Assignment{std::string(word.substr(0, mark)), std::string(word.substr(mark + 1))};
}

}  // namespace allot::tools::slurm
