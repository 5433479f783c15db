// What every Slurm command has in common: --version, --clusters, the form of an error, and exit code 1.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "schema/proto/policy.h"
#include "tools/cli/command.h"
#include "tools/client/client.h"

namespace allot::tools::slurm {

inline constexpr std::string_view kSlurmRelease = "24.11.5";
inline constexpr std::string_view kJsonVersion = "v0.0.42";

using CommandBody = Result<int> (*)(const Arguments&);

Result<int> run_as_slurm(CommandBody body, const Arguments& arguments);

// For Command::run.
template <CommandBody Body>
Result<int> as_slurm(const Arguments& arguments) {
  return run_as_slurm(Body, arguments);
}

// Programs compare this line whole, so it is printed with no prefix.
Error unknown_job();

void print_version();
Result<Policy> fetch_policy(Client& client);
// Asks once. Empty if the pool cannot be reached.
std::string cluster_name();
// Fails unless every name in the list is this pool's, or `all`.
Status check_cluster_names(std::string_view names);

// The items of every use of an option that takes a comma-separated list.
std::vector<std::string> listed(const Arguments& arguments, std::string_view option);
// Whether a filter lets a value through. An empty filter lets everything through.
bool passes(const std::vector<std::string>& filter, std::string_view value);
// The option's value, else the variable's.
std::optional<std::string> option_or_variable(const Arguments& arguments, std::string_view option,
                                              const char* variable);

// Each option that is not given takes its variable's value.
Arguments with_variables(Arguments arguments,
                         std::initializer_list<std::pair<std::string_view, const char*>> variables);
// `options`, followed by --json and --yaml.
std::vector<Option> with_json_options(std::vector<Option> options);

// Whether `word` is `name`, or its first `shortest` letters or more, in any letter case.
bool abbreviates(std::string_view word, std::string_view name, size_t shortest);

struct Assignment {
  std::string key;
  std::string value;
};
// Reads Key=value.
Result<Assignment> parse_assignment(std::string_view word);

}  // namespace allot::tools::slurm
