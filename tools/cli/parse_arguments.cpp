// Drives getopt_long from a table of options.
#include <algorithm>

#include <getopt.h>

#include "schema/base/text.h"
#include "tools/cli/command.h"

namespace allot::tools {
namespace {

constexpr int kOperand = 1;      // what getopt returns for a word that is no option
constexpr int kFirstRow = 1000;  // above every letter

struct Spelling {
  std::string name;
  int row = 0;
};

class OptionParser {
 public:
  OptionParser(std::span<const Option> options, Syntax syntax, const std::vector<std::string>& words)
      : rows_(options.begin(), options.end()), syntax_(syntax), words_{"allot"} {
    words_.insert(words_.end(), words.begin(), words.end());
    rows_.push_back({.name = "help", .letter = row_of_letter('h') ? '\0' : 'h'});
    for (size_t row = 0; row < rows_.size(); ++row) {
      for (std::string& name : split_list(rows_[row].name, "|"))
        spellings_.push_back({std::move(name), static_cast<int>(row)});
      if (rows_[row].letter == 0) continue;
      letters_ += rows_[row].letter;
      letters_.append(argument_rule(rows_[row]), ':');
    }
    for (const Spelling& spelling : spellings_) {
      table_.push_back({spelling.name.c_str(), argument_rule(rows_[spelling.row]), nullptr, kFirstRow + spelling.row});
    }
    table_.push_back({});
    for (std::string& word : words_) argv_.push_back(word.data());
    argv_.push_back(nullptr);
  }

  Result<Arguments> parse() {
    optind = 0;
    opterr = 0;
    for (size_t next = 1; next < words_.size(); next = optind) {
      if (words_[next] == "--") {
        result_.after_dashes.emplace(words_.begin() + next + 1, words_.end());
        break;
      }
      const std::string typed = words_[next];
      std::string modifiers = syntax_ == Syntax::condor ? respell(next) : "";
      const int code =
          getopt_long(static_cast<int>(words_.size()), argv_.data(), letters_.c_str(), table_.data(), nullptr);
      if (code == kOperand && syntax_ == Syntax::gnu_ordered) {
        result_.operands.assign(words_.begin() + next, words_.end());
        break;
      }
      if (code == kOperand) {
        result_.operands.push_back(typed);
        continue;
      }
      if (code == ':') return fail("{} needs a value", typed);
      if (code == '?') return unknown(typed);
      ALLOT_TRY(take(rows_[code >= kFirstRow ? code - kFirstRow : *row_of_letter(code)], typed, std::move(modifiers)));
    }
    return std::move(result_);
  }

 private:
  static int argument_rule(const Option& row) {
    if (row.takes == Takes::nothing) return no_argument;
    return row.takes == Takes::optional_value ? optional_argument : required_argument;
  }

  std::optional<int> row_of_letter(int letter) const {
    const auto found =
        std::find_if(rows_.begin(), rows_.end(), [&](const Option& row) { return row.letter == letter; });
    return found == rows_.end() ? std::nullopt : std::optional<int>(found - rows_.begin());
  }

  // getopt knows neither -name:modifiers nor HTCondor's way with prefixes, so the word is first rewritten as --name.
  std::string respell(size_t index) {
    std::string& word = words_[index];
    const size_t start = word.find_first_not_of('-');
    if (start == 0 || start > 2 || (word.size() == 2 && row_of_letter(word[1]))) return "";
    const size_t end = std::min(word.find_first_of(":=", start), word.size());
    const std::string name = word.substr(start, end - start);
    auto match =
        std::find_if(spellings_.begin(), spellings_.end(), [&](const Spelling& s) { return iequals(s.name, name); });
    if (match == spellings_.end()) {
      match = std::find_if(spellings_.begin(), spellings_.end(),
                           [&](const Spelling& s) { return istarts_with(s.name, name); });
    }
    const bool modified = end < word.size() && word[end] == ':';
    std::string modifiers = modified ? word.substr(end + 1) : "";
    if (match != spellings_.end()) {
      word = "--" + match->name + (modified ? "" : word.substr(end));
    } else if (name.size() < 2 || !row_of_letter(name[0]) || std::isalpha(static_cast<unsigned char>(name[1])) != 0) {
      word = "--" + name;  // a mistyped name must not be read as glued letters
    }
    argv_[index] = word.data();
    return modifiers;
  }

  Status take(const Option& row, const std::string& typed, std::string modifiers) {
    GivenOption given{row.name.substr(0, row.name.find('|')), {}, std::move(modifiers)};
    if (optarg != nullptr && row.takes != Takes::nothing) given.values.emplace_back(optarg);
    const auto more = [&] { return static_cast<size_t>(optind) < words_.size(); };
    if (row.takes == Takes::two_values) {
      if (!more()) return fail("{} needs two values: {}", typed, row.value_name);
      given.values.push_back(words_[optind++]);
    }
    while (row.takes == Takes::values && more() && !words_[optind].starts_with('-'))
      given.values.push_back(words_[optind++]);
    result_.options.push_back(std::move(given));
    return {};
  }

  Error unknown(const std::string& typed) const {
    if (optopt >= kFirstRow) return fail("{} takes no value", typed.substr(0, typed.find('=')));
    if (optopt != 0) return fail("unknown option '-{}' in '{}'", static_cast<char>(optopt), typed);
    const std::string option = typed.substr(0, typed.find('='));
    const std::string dashes = option.substr(0, option.find_first_not_of('-'));
    std::vector<std::string> names;
    std::vector<std::string> longer;
    for (const Spelling& spelling : spellings_) {
      names.push_back(dashes + spelling.name);
      if (names.back().starts_with(option)) longer.push_back(names.back());
    }
    if (longer.size() > 1) return fail("option '{}' is ambiguous: it could be {}", option, join(longer, ", "));
    return fail("unknown option '{}'{}", option, suggestion(option, names));
  }

  std::vector<Option> rows_;
  Syntax syntax_;
  std::vector<std::string> words_;
  std::vector<Spelling> spellings_;
  std::string letters_ = "-:";  // keep the order of words, and tell a missing value from an unknown option
  std::vector<::option> table_;
  std::vector<char*> argv_;
  Arguments result_;
};

}  // namespace

Result<Arguments> parse_arguments(std::span<const Option> options, Syntax syntax,
                                  const std::vector<std::string>& words) {
  if (syntax != Syntax::words) return OptionParser(options, syntax, words).parse();
  if (contains(words, "--help")) return Arguments{.options = {{"help"}}};
  return Arguments{.operands = words};
}

}  // namespace allot::tools
