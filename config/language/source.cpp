#include "config/language/source.h"

#include <algorithm>
#include <cctype>

#include "config/language/condition.h"
#include "config/language/records.h"
#include "schema/posix/files.h"
#include "schema/posix/hook.h"
#include "schema/posix/process.h"

namespace allot::config {
namespace {

constexpr Millis kIncludeCommandTimeout = Seconds{30};
constexpr size_t kMostIncludes = 10'000;

std::string with_plain_line_ends(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::string plain;
  plain.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r') {
      plain += text[i];
    } else if (i + 1 == text.size() || text[i + 1] != '\n') {
      plain += '\n';
    }
  }
  return plain;
}

// The length of the name that a statement starts with.
size_t leading_name_length(std::string_view text) {
  const auto in_name = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-' || c == '+' || c == '/';
  };
  // A token's name may have an @, as in matlab@flex_LIMIT. Anywhere else, one starts a value of several lines.
  const std::string_view key = text.substr(0, text.find_first_of("= \t"));
  const bool of_token = key.find('@') != std::string_view::npos && to_upper(key).find("_LIMIT") != std::string::npos &&
                        !key.starts_with('@') && !key.ends_with('@');
  return std::find_if_not(text.begin(), text.end(), [&](char c) { return in_name(c) || (of_token && c == '@'); }) -
         text.begin();
}

struct OpenCondition {
  std::string origin;
  bool taking = false;   // this branch's statements count
  bool settled = false;  // no later branch may be taken
  bool in_else = false;
};

struct OpenSource {
  std::string name;
  std::string text;
  size_t depth = 0;  // of includes
  size_t offset = 0;
  int64_t line = 0;
  std::vector<OpenCondition> conditions;

  bool taking() const { return conditions.empty() || conditions.back().taking; }
  std::string origin() const { return fmt::format("{}:{}", name, line); }

  std::optional<std::string_view> next_line() {
    if (offset >= text.size()) return std::nullopt;
    const size_t end = std::min(text.find('\n', offset), text.size());
    const std::string_view result = std::string_view(text).substr(offset, end - offset);
    offset = end + 1;
    ++line;
    return result;
  }

  // Skips blank lines and comments, and joins continued lines.
  std::optional<Statement> next_joined_line() {
    std::optional<Statement> joined;
    while (const auto raw = next_line()) {
      const std::string_view piece = trim(*raw);
      if (piece.starts_with('#') || (piece.empty() && !joined)) continue;
      if (!joined) joined = Statement{.origin = origin()};
      // A record's fields need the space that indents them.
      if (!raw->starts_with(piece) && !joined->text.ends_with(',') && record_kind(joined->text)) joined->text += ' ';
      joined->text += piece;
      if (!piece.ends_with('\\')) break;
      joined->text.pop_back();
    }
    if (joined) joined->text = std::string(trim(joined->text));
    return joined;
  }

  // The lines up to "@tag".
  Result<std::string> lines_until(std::string_view tag) {
    std::vector<std::string> lines;
    while (const auto raw = next_line()) {
      const std::string_view piece = trim(*raw);
      if (piece.starts_with('@') && trim(piece.substr(1, piece.find('#') - 1)) == tag) return join(lines, "\n");
      if (!piece.starts_with('#')) lines.emplace_back(piece);
    }
    return fail("this value has no closing @{} line", printable(tag));
  }
};

}  // namespace

Result<std::string> read_source_file(const std::string& path) {
  ALLOT_ASSIGN(const std::string text, posix::read_file(path, kLargestSourceFile));
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return fail("{}: the file is in UTF-16; save it as UTF-8", path);
  return with_plain_line_ends(text);
}

Result<std::string> read_command_output(const std::string& command) {
  ALLOT_ASSIGN(const posix::Finished finished,
               posix::run_program({.words = {"/bin/sh", "-c", command}}, kIncludeCommandTimeout));
  if (!finished.succeeded()) return fail("the command '{}' {}", printable(command), finished.failure());
  return with_plain_line_ends(finished.output);
}

class SourceReader::State {
 public:
  State(std::string name, std::string_view text, const MacroSet& macros, ExpandOptions options)
      : macros_(macros), options_(std::move(options)) {
    sources_.push_back({std::move(name), with_plain_line_ends(text)});
  }

  Result<std::optional<Statement>> next() {
    while (!sources_.empty()) {
      std::optional<Statement> statement = sources_.back().next_joined_line();
      if (!statement) {
        if (const auto& open = sources_.back().conditions; !open.empty())
          return fail("{}: this `if` has no `endif`", open.back().origin);
        sources_.pop_back();
        continue;
      }
      const Result<bool> for_caller = interpret(*statement);
      if (!for_caller) return located(statement->origin, for_caller.error());
      if (*for_caller) return statement;
    }
    return std::optional<Statement>();
  }

  std::optional<std::string> next_raw_line() {
    const auto line = sources_.empty() ? std::nullopt : sources_.back().next_line();
    return line ? std::optional<std::string>(*line) : std::nullopt;
  }

  std::vector<std::string> warnings;
  std::vector<std::string> included_files;

 private:
  // Whether the statement is one for the caller.
  Result<bool> interpret(Statement& statement) {
    if (statement.text.find('\0') != std::string::npos) return fail("the line holds a zero byte; is this a text file?");
    if (istarts_with(statement.text, "@include")) statement.text.erase(0, 1);
    const std::string word = statement.text.substr(0, leading_name_length(statement.text));
    const std::string rest(trim(std::string_view(statement.text).substr(word.size())));
    if (!word.empty() && (rest.starts_with('=') || rest.starts_with("@="))) {
      ALLOT_TRY(read_assignment(word, rest, statement));
      return sources_.back().taking();
    }
    const std::string keyword = to_lower(word);
    if (keyword == "if" || keyword == "elif" || keyword == "else" || keyword == "endif") {
      ALLOT_TRY(branch(keyword, without_comment(rest), statement.origin));
      return false;
    }
    if (!sources_.back().taking() || statement.text.empty()) return false;
    if (keyword == "include") {
      ALLOT_TRY(include(rest));
      return false;
    }
    if ((keyword != "error" && keyword != "warning") || !rest.starts_with(':')) return true;
    ALLOT_ASSIGN(const std::string message, expand(trim(std::string_view(rest).substr(1)), macros_, options_));
    if (keyword == "error") return Error{message};
    warnings.push_back(statement.origin + ": " + message);
    return false;
  }

  Status read_assignment(const std::string& name, std::string_view rest, Statement& statement) {
    statement.name = name;
    if (rest.starts_with('=')) {
      statement.value = trim(rest.substr(1));
      return {};
    }
    ALLOT_ASSIGN(statement.value, sources_.back().lines_until(trim(rest.substr(2))));
    statement.text = name + " = " + statement.value;
    return {};
  }

  Status branch(std::string_view keyword, std::string_view condition, const std::string& origin) {
    std::vector<OpenCondition>& open = sources_.back().conditions;
    if (keyword == "if") open.push_back({.origin = origin, .settled = !sources_.back().taking()});
    if (open.empty()) return fail("`{}` has no `if` before it", keyword);
    if ((keyword == "else" || keyword == "endif") && !condition.empty())
      return fail("nothing may follow `{}`; a further condition is written `elif`", keyword);
    if (keyword == "endif") {
      open.pop_back();
      return {};
    }
    OpenCondition& current = open.back();
    if (current.in_else) return fail("`{}` comes after the `else` of the `if` at {}", keyword, current.origin);
    current.in_else = keyword == "else";
    current.taking = !current.settled;
    if (current.taking && !current.in_else) {
      ALLOT_ASSIGN(current.taking, test_condition(condition, macros_, options_));
    }
    current.settled = current.settled || current.taking;
    return {};
  }

  // HTCondor's `include [ifexist] [command [into CACHE]] : TARGET`, or Slurm's `Include FILE`.
  Status include(std::string_view rest) {
    const size_t colon = rest.find(':');
    const bool slurm = colon == std::string_view::npos;
    const std::vector<std::string> words = split_list(to_lower(slurm ? "" : rest.substr(0, colon)));
    const bool optional = contains(words, "ifexist");
    if (!words.empty() && !optional && !contains(words, "command"))
      return fail("write `include : FILE`, `include ifexist : FILE` or `include command : COMMAND`");
    ALLOT_ASSIGN(std::string target,
                 expand(slurm ? without_comment(rest) : trim(rest.substr(colon + 1)), macros_, options_));
    if (target.empty()) return optional ? Status() : fail("`include` names no file");
    const size_t depth = sources_.back().depth + 1;
    if (depth > kDeepestInclude || ++includes_ > kMostIncludes)
      return fail("includes go more than {} deep or number over {}; does {} include itself?", kDeepestInclude,
                  kMostIncludes, target);
    if (!contains(words, "command") && !target.ends_with('|')) return include_files(target, optional, depth);
    if (target.ends_with('|')) target.pop_back();
    ALLOT_ASSIGN(std::string output, read_command_output(target));
    sources_.push_back({fmt::format("output of `{}`", trim(target)), std::move(output), depth});
    return {};
  }

  Status include_files(const std::string& target, bool optional, size_t depth) {
    const std::string path = path_beside(sources_.back().name, target);
    std::vector<std::string> paths = {path};
    if (path.find('*') != std::string::npos) paths = posix::paths_matching(path);
    if (optional) std::erase_if(paths, [](const std::string& each) { return !posix::exists(each); });
    included_files.insert(included_files.end(), paths.begin(), paths.end());
    std::reverse(paths.begin(), paths.end());
    for (const std::string& each : paths) {
      Result<std::string> text = read_source_file(each);
      if (!text) return fail("cannot include {}", text.error().message);
      sources_.push_back({each, *std::move(text), depth});
    }
    return {};
  }

  const MacroSet& macros_;
  ExpandOptions options_;
  std::vector<OpenSource> sources_;  // the one being read is last
  size_t includes_ = 0;
};

std::string path_beside(const std::string& file, const std::string& path) {
  if (path.starts_with('/')) return path;
  const std::string beside = file.substr(0, file.rfind('/') + 1) + path;
  return posix::exists(beside) || !posix::exists(path) ? beside : path;
}

SourceReader::SourceReader(std::string name, std::string_view text, const MacroSet& macros, ExpandOptions options)
    : state_(std::make_unique<State>(std::move(name), text, macros, std::move(options))) {}
SourceReader::SourceReader(SourceReader&&) noexcept = default;
SourceReader::~SourceReader() = default;

Result<std::optional<Statement>> SourceReader::next() {
  return state_->next();
}

std::optional<std::string> SourceReader::next_raw_line() {
  return state_->next_raw_line();
}

const std::vector<std::string>& SourceReader::warnings() const {
  return state_->warnings;
}

const std::vector<std::string>& SourceReader::included_files() const {
  return state_->included_files;
}

}  // namespace allot::config
