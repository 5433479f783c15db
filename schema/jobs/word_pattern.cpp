#include "schema/jobs/word_pattern.h"

#include <cctype>
#include <string>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

namespace allot {

struct WordPattern::Compiled {
  std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> code{nullptr, pcre2_code_free};
  std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match{pcre2_match_data_create(1, nullptr),
                                                                       pcre2_match_data_free};
};

Result<WordPattern> WordPattern::of(std::string_view word) {
  const bool open_before = word.starts_with('*');
  if (open_before) word.remove_prefix(1);
  const bool open_after = word.ends_with('*');
  if (open_after) word.remove_suffix(1);

  const auto is_mark = [](unsigned char c) { return std::ispunct(c) != 0; };
  std::string text;
  if (!open_before && !word.empty() && !is_mark(word.front())) text = R"((?<![\pL\pN\pM]))";
  for (const char c : word) text += is_mark(c) ? std::string{'\\', c} : std::string{c};
  if (!open_after && !word.empty() && !is_mark(word.back())) text += R"((?![\pL\pN\pM/]))";

  WordPattern pattern;
  pattern.compiled_ = std::make_shared<Compiled>();
  int problem = 0;
  PCRE2_SIZE offset = 0;
  pattern.compiled_->code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                                              PCRE2_UTF | PCRE2_UCP | PCRE2_CASELESS | PCRE2_MATCH_INVALID_UTF,
                                              &problem, &offset, nullptr));
  if (!pattern.compiled_->code) return fail("a word to search for must be UTF-8");
  return pattern;
}

bool WordPattern::occurs_in(std::string_view text) const {
  return !text.empty() && pcre2_match(compiled_->code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0,
                                      0, compiled_->match.get(), nullptr) >= 0;
}

}  // namespace allot
