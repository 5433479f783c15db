// A command as a row of data. Parsing, --help, man pages and completion all read the same row.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace allot::tools {

enum class Takes {
  nothing,
  value,
  optional_value,  // only as --name=VALUE or -nVALUE
  two_values,      // -format FORMAT EXPR
  values,          // every word up to the next option: -af A B
};

struct Option {
  std::string_view name;  // other spellings follow a '|': "autoformat|af"
  char letter = 0;
  Takes takes = Takes::nothing;
  std::string_view value_name;
  std::string_view help;  // an option with none is accepted but not listed
};

enum class Syntax {
  gnu,          // --name, unique prefixes and glued letters; options and operands may mix
  gnu_ordered,  // the same, but options end at the first operand
  condor,       // also -name with one dash, any letter case, and -name:modifiers; a prefix means its first row
  words,        // only --help is an option
};

struct GivenOption {
  std::string_view name;  // the first spelling of its row
  std::vector<std::string> values;
  std::string modifiers;  // the "jr" of -af:jr
};

struct Arguments {
  std::vector<GivenOption> options;  // in the order given
  std::vector<std::string> operands;
  std::optional<std::vector<std::string>> after_dashes;  // the words after "--"

  bool has(std::string_view name) const;
  // The last value given.
  std::optional<std::string> value(std::string_view name) const;
  std::vector<std::string> values(std::string_view name) const;
};

// Where `allot --help` lists a command. The first two are for users, and the others for admins.
enum class Heading { jobs, pool, admin, accounts };

struct Command {
  std::string_view name;  // "submit" is `allot submit`; a borrowed name stands alone
  bool borrowed = false;
  std::string_view summary;
  std::string_view usage;  // one line for each form, without the command's name
  Syntax syntax = Syntax::gnu;
  std::vector<Option> options;
  std::string_view notes;
  std::string_view examples;  // one line each
  // Returns the exit code. An error is printed on stderr after the command's name, and exits 75 or 1.
  Result<int> (*run)(const Arguments&) = nullptr;
  bool hidden = false;
  // For a name from Windows, which ignores letter case: the others that get a link. After `allot`, any case will do.
  std::string_view other_spellings;
  Heading heading = Heading::jobs;
};

// Parses with getopt_long. --help, and -h where no row has that letter, give the option "help".
Result<Arguments> parse_arguments(std::span<const Option> options, Syntax syntax,
                                  const std::vector<std::string>& words);

// "allot submit", or "sbatch".
std::string typed_name(const Command& command);
// "--", or "-" for a command of HTCondor's.
std::string_view option_dashes(const Command& command);
// "-c, --cpus N".
std::string option_label(const Option& option, const Command& command);
std::string help_text(const Command& command);

// Prints "COMMAND: warning: TEXT" on stderr.
void warn(std::string_view text);

// Parses, runs and reports. Returns the exit code.
int run_command(const Command& command, const std::vector<std::string>& words);

}  // namespace allot::tools
