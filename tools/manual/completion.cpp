#include "schema/base/text.h"
#include "tools/manual/manual.h"

namespace allot::tools {
namespace {

// Anything but a command or an option is left to bash, which completes file names.
constexpr std::string_view kCompletionScript =
    R"(# Completion for allot, and for the names that it borrows where they are Allot's.
_allot() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} command=${{1##*/}} choices
  if [[ $command == allot ]]; then
    command=${{COMP_WORDS[1]}}
    [[ $COMP_CWORD == 1 ]] && command=help
  fi
  if [[ $command == help ]]; then
    choices='{commands}'
  elif [[ $word == -* && " ${{COMP_WORDS[*]:0:COMP_CWORD}} " != *' -- '* ]]; then
    case $command in
{cases}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}}
complete -o default -F _allot allot
for _allot_name in {borrowed}; do
  if [[ $(type -P "$_allot_name") -ef $(type -P allot) ]]; then complete -o default -F _allot "$_allot_name"; fi
done
unset _allot_name
)";

std::string listed_options(const Command& command) {
  std::vector<std::string> words = {"--help"};
  for (const Option& option : command.options) {
    if (option.help.empty()) continue;
    for (const std::string& name : split_list(option.name, "|")) {
      words.push_back(std::string(option_dashes(command)) + name);
    }
  }
  return join(words, " ");
}

}  // namespace

std::string bash_completion(const std::vector<Command>& commands) {
  std::vector<std::string> names;
  std::vector<std::string> borrowed;
  std::string cases;
  for (const Command& command : commands) {
    if (command.hidden) continue;
    names.emplace_back(command.name);
    if (command.borrowed) borrowed.emplace_back(command.name);
    cases += fmt::format("      {}) choices='{}' ;;\n", command.name, listed_options(command));
  }
  return fmt::format(kCompletionScript, fmt::arg("commands", join(names, " ")), fmt::arg("cases", cases),
                     fmt::arg("borrowed", join(borrowed, " ")));
}

}  // namespace allot::tools
