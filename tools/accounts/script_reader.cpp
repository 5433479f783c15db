#include <algorithm>
#include <utility>

#include "config/accounts/words.h"
#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "tools/accounts/script.h"
#include "tools/accounts/statement.h"

namespace allot::tools {

Result<std::vector<std::string_view>> script_lines(std::string_view text, std::string_view file) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.find('\0') != std::string_view::npos) return fail("{} is not text in UTF-8", file);
  std::vector<std::string_view> lines = split_exact(text, text.find('\n') == std::string_view::npos ? '\r' : '\n');
  for (std::string_view& line : lines) line = trim(line);
  return lines;
}

Result<bool> split_script_line(std::string_view line, std::vector<std::string>& words, bool for_shell) {
  bool in_word = false;
  char quote = 0;
  const auto word = [&]() -> std::string& {
    if (!std::exchange(in_word, true)) words.emplace_back();
    return words.back();
  };
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote != 0 && c == quote) {
      quote = 0;
    } else if (c == '\\' && quote != '\'') {
      if (i + 1 == line.size() && quote == 0) return true;
      const bool escapes = i + 1 < line.size() && (quote == 0 || line[i + 1] == '"' || line[i + 1] == '\\');
      word() += escapes ? line[++i] : c;
    } else if (quote != 0) {
      word() += c;
    } else if (c == '\'' || c == '"') {
      quote = c;
      word();
    } else if (c == ' ' || c == '\t') {
      in_word = false;
    } else if (c == '#' && !in_word) {
      break;
    } else if (for_shell && std::string_view(";&|<>`").find(c) != std::string_view::npos) {
      return fail("'{}' needs a shell: write one command to a line, or put the value in quotes", c);
    } else {
      word() += c;
    }
  }
  if (quote != 0) return fail("a {} is opened and not closed", quote);
  return false;
}

namespace {

// Set-up scripts also have lines that list what they made, or that are for the shell or for sacctmgr's prompt.
bool changes_nothing(const std::vector<std::string>& words, Dialect bare) {
  if (config::is_spelling("echo|sleep|exit|quit", words[0])) return true;
  if (words[0] == "set") return words.size() > 1 && words[1].starts_with('-');
  const bool named = iequals(words[0], "sacctmgr");
  const auto verb = std::find_if(words.begin() + (named ? 1 : 0), words.end(),
                                 [](const std::string& word) { return !word.starts_with('-'); });
  return (named || bare == Dialect::slurm) && verb != words.end() && config::is_spelling("show|list", *verb);
}

Result<AccountEdit> read_script_command(std::vector<std::string> words, Dialect bare) {
  const auto take_first = [&](std::string_view spellings) {
    const bool found = !words.empty() && config::is_spelling(spellings, words.front());
    if (found) words.erase(words.begin());
    return found;
  };
  const bool native = take_first("allot");
  if (take_first("cluscfg")) {
    if (!take_first("setparams")) return fail("in a script, cluscfg takes only setparams");
    return parameters_edit(words);
  }
  if (take_first("Set-HpcClusterProperty")) {
    std::vector<std::string> unneeded;  // no shell has read the line, so a switch with no value is meant as true
    return cmdlet_edit(words, unneeded);
  }
  const bool slurm = take_first("sacctmgr") || (!take_first("cacctmgr") && !native && bare == Dialect::slurm);
  if (slurm)
    std::erase_if(
        words, [](const std::string& word) { return config::is_spelling("-i|-Q|-iQ|-Qi|--immediate|--quiet", word); });
  ALLOT_ASSIGN(const Statement statement, parse_statement(words, slurm ? Dialect::slurm : Dialect::crane));
  if (!statement.verb) return fail("a script only changes the store; take out this `show`");
  return edit_of(statement);
}

}  // namespace

Result<EditAccounts> parse_script(std::string_view text, std::string_view file, Dialect bare) {
  ALLOT_ASSIGN(const std::vector<std::string_view> lines, script_lines(text, file));
  EditAccounts request;
  std::vector<std::string> words;
  std::string place;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = lines[i];
    if (iequals(join(split_list(line, " \t"), " "), kWholeStoreLine)) request.replace = true;
    if (words.empty()) place = fmt::format("{}:{}", file, i + 1);
    const Result<bool> goes_on = split_script_line(line, words, true);
    if (!goes_on) return located(fmt::format("{}:{}", file, i + 1), goes_on.error());
    if (words.empty() || (*goes_on && i + 1 < lines.size())) continue;
    std::vector<std::string> command = std::exchange(words, {});
    if (changes_nothing(command, bare)) continue;
    Result<AccountEdit> edit = read_script_command(std::move(command), bare);
    if (!edit) return located(place, edit.error());
    edit->place = place;
    request.edits.push_back(*std::move(edit));
  }
  return request;
}

Result<EditAccounts> read_script(const std::string& path) {
  ALLOT_ASSIGN(const std::string text, posix::read_file(path));
  return parse_script(text, path);
}

}  // namespace allot::tools
