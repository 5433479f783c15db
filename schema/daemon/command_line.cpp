#include "schema/daemon/command_line.h"

#include <getopt.h>

#include "schema/base/text.h"

namespace allot {
namespace {

std::string config_help(Role role) {
  if (role == Role::agent) return "the shape and hooks of this machine, in place of the pool's";
  return role == Role::negotiator ? "the configuration file or folder" : "";
}

}  // namespace

std::vector<DaemonOption> options_of(Role role, const std::vector<DaemonOption>& own) {
  std::vector<DaemonOption> options = {
      {"dir", "FOLDER", "the pool's folder on this machine (default: that of `allot up`)"},
      {"name", "NAME", "its name in the pool, fixed at its first start (default: the host's)"},
      {"config", "PATH", config_help(role)},
  };
  if (role != Role::agent) {
    options.push_back({"listen", "HOST[:PORT]", "accept other machines there, from now on; `loopback` undoes it"});
  }
  if (role != Role::negotiator) {
    options.push_back({"join", "FILE", "first join a pool with the token in FILE, or - for standard input"});
    options.push_back({"join-only", "", "exit once it has joined"});
  }
  options.insert(options.end(), own.begin(), own.end());
  options.push_back({"back-up", "FOLDER", "copy its state into that pool folder and exit; see `allot backup`"});
  options.push_back({"ready-fd", "N", "write \"ready\", or why it cannot start, to that descriptor"});
  options.push_back({"version", "", "print the release"});
  options.push_back({"help", "", "print this"});
  return options;
}

Result<DaemonOptions> parse_daemon_options(const std::vector<DaemonOption>& known, int argc, char** argv) {
  std::vector<option> table;
  std::vector<std::string> spellings;
  for (const DaemonOption& row : known) {
    table.push_back({row.name.c_str(), row.value_name.empty() ? no_argument : required_argument, nullptr, 0});
    spellings.push_back("--" + row.name);
  }
  table.push_back({});
  DaemonOptions given;
  optind = 0;
  opterr = 0;
  while (true) {
    const int word = std::max(optind, 1);
    int row = 0;
    const int found = ::getopt_long(argc, argv, "+:", table.data(), &row);
    if (found == -1) break;
    if (found == ':') return fail("{} needs a value", argv[word]);
    if (found != 0) return fail("there is no option '{}'{}", argv[word], suggestion(argv[word], spellings));
    given[known[row].name] = optarg != nullptr ? optarg : "";
  }
  if (optind < argc) return fail("'{}' is not an option; see --help", argv[optind]);
  return given;
}

std::string daemon_help(Role role, const std::vector<DaemonOption>& known) {
  std::string text = fmt::format(
      "Runs an Allot pool's {} in the foreground. `allot up` and systemd start it for you.\n\n"
      "Usage: {} [options]\n\nOptions:\n",
      role_in_words(role), daemon_program(role));
  for (const DaemonOption& row : known) {
    if (!row.help.empty()) text += fmt::format("  {:<24}{}\n", "--" + row.name + " " + row.value_name, row.help);
  }
  return text;
}

}  // namespace allot
