#include "schema/jobs/argument_list.h"

#include <unistd.h>

#include "schema/base/text.h"
#include "schema/jobs/job_attributes.h"

namespace allot {
namespace {

constexpr std::string_view kWordBreaks = " \t\r\n";

// What is between the outer double quotes of `text`, with each "" made one.
Result<std::string> without_double_quotes(std::string_view text) {
  std::string inner;
  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '"') {
      if (i + 1 == text.size()) return inner;
      if (text[++i] != '"') {
        return fail("text follows the closing double quote: {}; within the quotes, write \"\" for one",
                    printable(text.substr(i, 40)));
      }
    }
    inner += text[i];
  }
  return fail("the opening double quote is never closed");
}

Result<std::vector<std::string>> split_double_quoted(std::string_view text) {
  ALLOT_ASSIGN(const std::string inner, without_double_quotes(text));
  return split_arguments(inner);
}

Result<std::vector<std::string>> checked_variables(std::vector<std::string> entries) {
  for (const std::string& entry : entries) {
    if (entry.find('=') == std::string::npos || entry[0] == '=')
      return fail("'{}' is not NAME=VALUE", printable(entry));
  }
  return entries;
}

}  // namespace

Result<std::vector<std::string>> split_arguments(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (!quoted && kWordBreaks.find(c) != std::string_view::npos) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (c != '\'') {
      words.back() += c;
    } else if (quoted && text.substr(i).starts_with("''")) {
      words.back() += text[i++];
    } else {
      quoted = !quoted;
    }
  }
  if (quoted) return fail("a single quote is never closed; within single quotes, write '' for one");
  return words;
}

std::string join_arguments(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) {
    if (!text.empty()) text += ' ';
    if (!word.empty() && word.find_first_of(" \t\r\n'") == std::string::npos) {
      text += word;
      continue;
    }
    text += '\'';
    for (const char c : word) text.append(c == '\'' ? 2 : 1, c);
    text += '\'';
  }
  return text;
}

Result<std::vector<std::string>> parse_submit_arguments(std::string_view text) {
  text = trim(text);
  if (text.starts_with('"')) return split_double_quoted(text);
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      return fail("a double quote must be written \\\" here; to keep spaces in a word, write \"one 'two words'\"");
    }
    if (text.substr(i).starts_with("\\\"")) ++i;
    plain += text[i];
  }
  return split_list(plain, kWordBreaks);
}

Result<std::vector<std::string>> parse_submit_environment(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('"')) return checked_variables(split_list(text, ";"));
  ALLOT_ASSIGN(std::vector<std::string> entries, split_double_quoted(text));
  return checked_variables(std::move(entries));
}

Result<std::vector<std::string>> job_arguments(const classad::Ad& job) {
  if (const std::optional<std::string> text = job.get_string(attr::kArguments)) return split_arguments(*text);
  return split_list(job.get_string(attr::kArgs).value_or(""), kWordBreaks);
}

Result<std::vector<std::string>> job_environment(const classad::Ad& job) {
  ALLOT_ASSIGN(std::vector<std::string> entries, split_arguments(job.get_string(attr::kEnvironment).value_or("")));
  return checked_variables(std::move(entries));
}

std::vector<std::string> current_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.find('=') != std::string_view::npos && text[0] != '=') entries.emplace_back(text);
  }
  return entries;
}

}  // namespace allot
