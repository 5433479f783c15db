#include "tools/cli/command.h"

#include <algorithm>
#include <cstdio>

#include <sysexits.h>

#include "schema/base/text.h"
#include "tools/cli/foreign_text.h"

namespace allot::tools {
namespace {

std::string g_running_name = "allot";

}  // namespace

std::string typed_name(const Command& command) {
  return fmt::format("{}{}", command.borrowed ? "" : "allot ", command.name);
}

std::string_view option_dashes(const Command& command) {
  return command.borrowed && command.syntax == Syntax::condor ? "-" : "--";
}

std::string option_label(const Option& option, const Command& command) {
  std::vector<std::string> spellings;
  if (option.letter != 0) spellings.push_back(fmt::format("-{}", option.letter));
  for (const std::string& name : split_list(option.name, "|")) {
    spellings.push_back(std::string(option_dashes(command)) + name);
  }
  std::string label = join(spellings, ", ");
  if (option.takes == Takes::nothing) return label;
  const std::string_view value = option.value_name.empty() ? "VALUE" : option.value_name;
  return option.takes == Takes::optional_value ? fmt::format("{}[={}]", label, value)
                                               : fmt::format("{} {}", label, value);
}

bool Arguments::has(std::string_view name) const {
  return std::any_of(options.begin(), options.end(), [&](const GivenOption& given) { return given.name == name; });
}

std::optional<std::string> Arguments::value(std::string_view name) const {
  std::vector<std::string> all = values(name);
  if (all.empty()) return std::nullopt;
  return std::move(all.back());
}

std::vector<std::string> Arguments::values(std::string_view name) const {
  std::vector<std::string> all;
  for (const GivenOption& given : options) {
    if (given.name == name) all.insert(all.end(), given.values.begin(), given.values.end());
  }
  return all;
}

std::string help_text(const Command& command) {
  constexpr size_t kLabelWidth = 30;
  std::string text = fmt::format("{}\n\nUsage:\n", command.summary);
  for (const std::string_view form : split_exact(trim(command.usage), '\n')) {
    text += fmt::format("  {} {}\n", typed_name(command), form);
  }
  std::string options;
  for (const Option& option : command.options) {
    if (option.help.empty()) continue;
    std::string label = option_label(option, command);
    if (label.size() > kLabelWidth) label += "\n" + std::string(kLabelWidth + 2, ' ');
    options += fmt::format("  {:{}}  {}\n", label, kLabelWidth, option.help);
  }
  if (!options.empty()) text += "\nOptions:\n" + options;
  if (!command.notes.empty()) text += fmt::format("\n{}\n", trim(command.notes));
  if (!command.examples.empty()) text += "\nExamples:\n";
  for (const std::string& example : split_list(command.examples, "\n")) text += fmt::format("  {}\n", example);
  return text;
}

void warn(std::string_view text) {
  fmt::print(stderr, "{}: warning: {}\n", g_running_name, printable_lines(text));
}

int run_command(const Command& command, const std::vector<std::string>& words) {
  g_running_name = typed_name(command);
  const Result<Arguments> arguments = parse_arguments(command.options, command.syntax, words);
  if (!arguments) {
    fmt::print(stderr, "{0}: {1}\nRun `{0} --help` for its options.\n", g_running_name, arguments.error().message);
    return 1;
  }
  if (arguments->has("help")) {
    fmt::print("{}", help_text(command));
    return 0;
  }
  Result<int> code = command.run(*arguments);
  if (std::fflush(stdout) != 0 && code) code = system_failure("cannot write the output");
  if (code) return *code;
  fmt::print(stderr, "{}: {}\n", g_running_name, printable_lines(code.error().message));
  return code.error().retry_may_help ? EX_TEMPFAIL : 1;
}

}  // namespace allot::tools
