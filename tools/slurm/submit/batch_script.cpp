#include "tools/slurm/submit/batch_script.h"

#include <algorithm>

namespace allot::tools::slurm {
namespace {

constexpr std::string_view kDirective = "#SBATCH";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Quotes keep spaces, a backslash keeps the next character, and a bare # starts a comment.
Result<std::vector<std::string>> directive_words(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < text.size() && (quote != 0 || text[i] != '#'); ++i) {
    const char c = text[i];
    if (quote == 0 && (c == ' ' || c == '\t' || c == '\r')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == '\\' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) return fail("the {} is not closed", quote);
  return words;
}

Result<std::vector<GivenOption>> read_directive(std::string_view text) {
  static const std::vector<Option> options = [] {
    std::vector<Option> all = job_options(Submitter::sbatch);
    all.push_back({"clusters|cluster", 'M', Takes::value});
    return all;
  }();
  ALLOT_ASSIGN(const std::vector<std::string> words, directive_words(text));
  ALLOT_ASSIGN(Arguments parsed, parse_arguments(options, Syntax::gnu, words));
  if (parsed.after_dashes || parsed.has("help") || parsed.has("wrap"))
    return fail("Invalid directive found in batch script: {}", trim(text));
  if (parsed.operands.empty()) return std::move(parsed.options);
  if (iequals(parsed.operands[0], "hetjob") || iequals(parsed.operands[0], "packjob"))
    return fail("Allot has no heterogeneous jobs: submit each part as a job of its own");
  return fail("Invalid directive found in batch script: '{}' is not an option", parsed.operands[0]);
}

// The first line that asks for space for the job is read as --bb. Staging files and lasting buffers are beyond Allot.
void read_burst_buffer_line(BatchScript& script, std::string_view words, const std::string& place) {
  const bool asks =
      words.find("capacity=") != std::string_view::npos && words.find("persistent") == std::string_view::npos;
  const auto is_request = [](const PlacedOption& placed) { return placed.option.name == "bb"; };
  if (asks && std::ranges::none_of(script.options, is_request)) {
    script.options.push_back({{"bb", {std::string(words)}}, place});
  } else {
    script.warnings.push_back(place + ": this line is ignored, as Allot reads only a job's one capacity=SIZE");
  }
}

// The word that ends the here-document which the line opens, or nothing.
std::string here_document_end(std::string_view line) {
  const size_t mark = line.find("<<");
  if (mark == std::string_view::npos || line.substr(mark).starts_with("<<<")) return "";
  const size_t start = line.find_first_not_of("- \t'\"\\", mark + 2);
  if (start == std::string_view::npos || (line[start] >= '0' && line[start] <= '9')) return "";
  return std::string(line.substr(start, line.find_first_of(" \t'\";|&<>)", start) - start));
}

// Only a script whose first line ends so was saved that way; any other may hold a CR on purpose.
bool mend_line_ends(std::string& text) {
  const size_t first_end = text.find_first_of("\r\n");
  if (first_end == std::string::npos || text[first_end] != '\r') return false;
  if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
  size_t kept = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r' || (i + 1 < text.size() && text[i + 1] != '\n')) text[kept++] = text[i];
  }
  text.resize(kept);
  return true;
}

}  // namespace

Result<BatchScript> read_batch_script(std::string text, const std::string& name) {
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (trim(text).empty()) return fail("{}: Batch script is empty!", name);
  if (!text.starts_with("#!")) {
    return fail("{}: This does not look like a batch script. Its first line must name an interpreter, as in #!/bin/sh",
                name);
  }
  if (text.find('\0') != std::string::npos) return fail("{}: a batch script cannot hold a NUL character", name);
  BatchScript script;
  if (mend_line_ends(text)) script.warnings.push_back(name + ": its CRLF or CR line ends are run as LF");
  size_t number = 0;
  size_t first_command = 0;
  std::string awaited_end;
  for (const std::string_view line : split_exact(text, '\n')) {
    ++number;
    const auto place = [&] { return fmt::format("{}:{}", name, number); };
    const std::string_view bare = trim(line);
    if (!awaited_end.empty()) {
      if (bare == awaited_end) awaited_end.clear();
    } else if (!bare.empty() && !bare.starts_with('#')) {
      if (first_command == 0) first_command = number;
      awaited_end = here_document_end(bare);
    } else if (bare.starts_with(kDirective) && first_command != 0) {
      script.warnings.push_back(fmt::format("{}: this #SBATCH line is ignored, as it follows the command on line {}",
                                            place(), first_command));
    } else if (line.starts_with(kDirective)) {
      Result<std::vector<GivenOption>> options = read_directive(line.substr(kDirective.size()));
      if (!options) return located(place(), options.error());
      for (GivenOption& option : *options) script.options.push_back({std::move(option), place()});
    } else if (istarts_with(bare, "#SBATCH ") && trim(bare.substr(kDirective.size())).starts_with('-')) {
      script.warnings.push_back(place() +
                                ": this line is ignored, as a directive starts its line with #SBATCH in capitals");
    } else if (first_command == 0 && (line.starts_with("#DW ") || line.starts_with("#BB_LUA "))) {
      read_burst_buffer_line(script, trim(line.substr(line.find(' '))), place());
    } else if ((line.starts_with("#PBS ") || line.starts_with("#BSUB ")) && script.foreign_directive.empty()) {
      script.foreign_directive = place() + ": #PBS and #BSUB lines are ignored; write them as #SBATCH lines";
    }
  }
  script.text = std::move(text);
  return script;
}

}  // namespace allot::tools::slurm
