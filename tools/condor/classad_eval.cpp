// classad_eval. An expression may start with a minus sign, so it reads its own words.
#include <ctime>

#include <unistd.h>

#include "config/language/source.h"
#include "schema/classad/evaluate.h"
#include "schema/classad/old_syntax.h"
#include "tools/condor/commands.h"

namespace allot::tools::condor {
namespace {

// "[a = 1; b = 2]", with or without the brackets.
Result<classad::Ad> parse_assignments(const std::string& text) {
  return classad::Ad::parse(trim(text).starts_with('[') ? text : "[" + text + "\n]");
}

// An ad in brackets, or the first of those that -long prints.
Result<classad::Ad> read_ad_file(const std::string& path) {
  ALLOT_ASSIGN(const std::string text, config::read_source_file(path));
  if (Result<classad::Ad> ad = parse_assignments(text); ad || trim(text).starts_with('['))
    return ad ? ad : located(path, ad.error());
  classad::Ad ad;
  int64_t number = 0;
  for (const std::string_view line : split_exact(text, '\n')) {
    ++number;
    if (trim(line).empty() && !ad.own().empty()) break;
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    const size_t equals = line.find('=');
    const std::string_view name = trim(line.substr(0, equals));
    if (equals == std::string_view::npos || !classad::is_attribute_name(name))
      return fail("{}:{}: expected NAME = EXPRESSION", path, number);
    const Result<classad::Expr> expr = classad::parse_typed(line.substr(equals + 1));
    if (!expr) return located(fmt::format("{}:{}: {}", path, number, name), expr.error());
    ad.set(name, *expr);
  }
  return ad;
}

Result<int> run_classad_eval(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands;
  if (words.empty()) return fail("give an expression, such as '1 + 1'");
  classad::Ad my;
  classad::Ad target;
  bool quiet = false;
  bool changed = true;
  auto seed = static_cast<uint64_t>(getpid()) << 32 | static_cast<uint32_t>(std::time(nullptr));
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == "-help") return run_command(classad_eval_command(), {"--help"});
    if (word == "-quiet") {
      quiet = true;
    } else if (word == "-file" || word == "-my-file" || word == "-target-file") {
      if (++i == words.size()) return fail("{} needs a file", word);
      ALLOT_ASSIGN((word == "-target-file" ? target : my), read_ad_file(words[i]));
    } else if (const Result<classad::Ad> assignments = parse_assignments(word); assignments && !trim(word).empty()) {
      my.update(*assignments);
      changed = true;
    } else {
      const Result<classad::Expr> expr = classad::Expr::parse(word);
      if (!expr) return located(fmt::format("'{}'", printable(word.substr(0, 200))), expr.error());
      if (std::exchange(changed, false) && !quiet) fmt::print("{}\n", my.unparse());
      fmt::print("{}\n", classad::evaluate(*expr, {&my, &target, std::time(nullptr), seed++}).unparse());
    }
  }
  return 0;
}

}  // namespace

Command classad_eval_command() {
  return {
      .name = "classad_eval",
      .borrowed = true,
      .summary = "Evaluate ClassAd expressions",
      .usage = "[-quiet] [-my-file FILE] [-target-file FILE] [ASSIGNMENT | EXPR]...",
      .syntax = Syntax::words,
      .notes =
          "Words are taken in order. An assignment, or an ad in brackets, changes the ad that later expressions\n"
          "are evaluated in; that ad is printed after each change, unless -quiet came before. A FILE holds an ad\n"
          "in brackets, or as -long prints it.",
      .examples =
          "classad_eval -quiet 'Memory = 2048' 'Memory / 1024'\nclassad_eval -quiet -my-file job.ad -target-file "
          "slot.ad Requirements",
      .run = run_classad_eval,
  };
}

}  // namespace allot::tools::condor
