#include "tools/cli/dispatch.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>

#include "schema/base/text.h"

namespace allot::tools {
namespace {

std::vector<CommandList> g_lists;

std::optional<Command> find_command(std::string_view name, bool borrowed) {
  for (const CommandList list : g_lists) {
    for (Command& command : list()) {
      const bool is_named = command.other_spellings.empty() ? command.name == name : iequals(command.name, name);
      if (is_named && command.borrowed == borrowed) return std::move(command);
    }
  }
  return std::nullopt;
}

std::string own_commands_by_heading() {
  constexpr std::array kTitles = {"For users: jobs", "For users: the pool", "For admins: the pool",
                                  "For admins: accounts"};
  std::vector<Command> own = known_commands();
  std::erase_if(own, [](const Command& command) { return command.hidden || command.borrowed; });
  size_t width = 0;
  for (const Command& command : own) width = std::max(width, command.name.size());
  std::string text;
  for (size_t heading = 0; heading < kTitles.size(); ++heading) {
    text += fmt::format("{}\n", kTitles.at(heading));
    for (const Command& command : own) {
      if (command.heading == static_cast<Heading>(heading))
        text += fmt::format("  {:{}}  {}\n", command.name, width, command.summary);
    }
    text += '\n';
  }
  return text;
}

std::string overview() {
  std::string borrowed = " ";
  size_t line_start = 0;
  for (const Command& command : known_commands()) {
    if (command.hidden || !command.borrowed) continue;
    if (borrowed.size() - line_start + command.name.size() > 90) {
      line_start = borrowed.size();
      borrowed += "\n ";
    }
    borrowed += fmt::format(" {}", command.name);
  }
  return fmt::format(
      "Allot runs jobs under limits that hold across a whole pool.\n\nUsage: allot COMMAND [options]\n\n{}"
      "It also answers to these names, alone or after `allot`:\n{}\n\n"
      "To begin:\n  allot up\n  allot run -- echo hello\n  allot submit --help\n",
      own_commands_by_heading(), borrowed);
}

// The build and the installer call this to give the program its borrowed names.
int link_names(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  std::error_code problem;
  fs::create_directories(folder, problem);
  const fs::path program = problem ? fs::path() : fs::relative("/proc/self/exe", folder, problem);
  for (const Command& command : known_commands()) {
    if (!command.borrowed) continue;
    for (const std::string& name : split_list(fmt::format("{} {}", command.name, command.other_spellings))) {
      if (!problem && fs::is_symlink(folder / name)) fs::remove(folder / name, problem);
      if (!problem) fs::create_symlink(program, folder / name, problem);
    }
  }
  if (problem) fmt::print(stderr, "allot: cannot make links in {}: {}\n", folder.string(), problem.message());
  return problem ? 1 : 0;
}

int refuse_unknown(const std::string& name) {
  std::vector<std::string> names;
  for (const Command& command : known_commands()) {
    if (!command.hidden) names.emplace_back(command.name);
  }
  fmt::print(stderr, "allot: there is no command '{}'{}\nRun `allot --help` for the list.\n", name,
             suggestion(name, names));
  return 1;
}

}  // namespace

std::vector<Command> known_commands() {
  std::vector<Command> commands;
  for (const CommandList list : g_lists) {
    for (Command& command : list()) commands.push_back(std::move(command));
  }
  return commands;
}

int dispatch(std::vector<CommandList> lists, const std::vector<std::string>& words) {
  g_lists = std::move(lists);
  const std::string called = words.empty() ? "allot" : words[0].substr(words[0].rfind('/') + 1);
  if (const auto command = called == "allot" ? std::nullopt : find_command(called, true))
    return run_command(*command, {words.begin() + 1, words.end()});

  const std::string name = words.size() > 1 ? words[1] : "help";
  if (name == "--version" || name == "version") {
    fmt::print("allot {}\n", ALLOT_VERSION);
    return 0;
  }
  if (name == "link-names" && words.size() == 3) return link_names(words[2]);
  const bool wants_help = name == "help" || name == "--help" || name == "-h";
  if (wants_help && words.size() <= 2) {
    fmt::print("{}", overview());
    return 0;
  }
  const std::string& wanted = wants_help ? words[2] : name;
  std::optional<Command> command = find_command(wanted, false);
  if (!command) command = find_command(wanted, true);
  if (!command) return refuse_unknown(wanted);
  if (wants_help) return run_command(*command, {"--help"});
  return run_command(*command, {words.begin() + 2, words.end()});
}

}  // namespace allot::tools
