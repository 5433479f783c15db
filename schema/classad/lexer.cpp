#include "schema/classad/lexer.h"

#include <algorithm>
#include <limits>

#include "schema/base/text.h"
#include "schema/classad/expr.h"

namespace allot::classad {
namespace {

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
bool starts_name(char c) {
  return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
bool continues_name(char c) {
  return starts_name(c) || is_digit(c);
}
char char_at(std::string_view text, size_t offset) {
  return offset < text.size() ? text[offset] : '\0';
}

std::optional<Value> keyword_value(std::string_view word) {
  if (iequals(word, "true")) return Value(true);
  if (iequals(word, "false")) return Value(false);
  if (iequals(word, "undefined")) return Value();
  if (iequals(word, "error")) return Value::error();
  return std::nullopt;
}

Result<size_t> skip_blanks(std::string_view text, size_t at) {
  while (true) {
    at = std::min(text.find_first_not_of(" \t\r\n\f\v", at), text.size());
    if (text.substr(at).starts_with("//")) {
      at = std::min(text.find('\n', at), text.size());
    } else if (text.substr(at).starts_with("/*")) {
      const size_t end = text.find("*/", at + 2);
      if (end == std::string_view::npos) return error_at(at, "this comment has no closing */");
      at = end + 2;
    } else {
      return at;
    }
  }
}

Result<Token> number_token(std::string_view text, size_t start) {
  size_t end = start;
  const auto skip_digits = [&] {
    while (is_digit(char_at(text, end))) ++end;
  };
  skip_digits();
  const size_t integer_end = end;
  if (char_at(text, end) == '.' && is_digit(char_at(text, end + 1))) {
    ++end;
    skip_digits();
  }
  if (char_at(text, end) == 'e' || char_at(text, end) == 'E') {
    const size_t digits = end + (char_at(text, end + 1) == '+' || char_at(text, end + 1) == '-' ? 2 : 1);
    if (is_digit(char_at(text, digits))) {
      end = digits;
      skip_digits();
    }
  }
  const size_t number_end = end;
  while (continues_name(char_at(text, end)) || char_at(text, end) == '.') ++end;
  const std::string_view word = text.substr(start, end - start);
  if (end != number_end) return error_at(start, fmt::format("{} is not a number; an expression has no units", word));

  Token token{Token::Kind::literal, word, start};
  if (word == kLowestMagnitude) {
    token.value = std::numeric_limits<int64_t>::min();
  } else if (end == integer_end) {
    const std::optional<int64_t> number = parse_integer(word);
    if (!number) return error_at(start, fmt::format("{} does not fit in a 64-bit integer", word));
    token.value = *number;
  } else {
    const std::optional<double> number = parse_real(word);
    if (!number) return error_at(start, fmt::format("{} is out of the range of a real number", word));
    token.value = *number;
  }
  return token;
}

// Reads the escape whose backslash is just before `at`, and returns where it ends.
size_t append_escape(std::string& out, std::string_view text, size_t at) {
  constexpr std::string_view kLetters = "abfnrtv\\\"'?";
  constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\\"'?";
  if (const size_t known = kLetters.find(text[at]); known != std::string_view::npos) {
    out += kMeanings[known];
    return at + 1;
  }
  const size_t longest = at + (text[at] <= '3' ? 3 : 2);
  size_t end = at;
  int code = 0;
  for (; end < longest && char_at(text, end) >= '0' && char_at(text, end) <= '7'; ++end)
    code = code * 8 + text[end] - '0';
  // Before anything else a backslash is itself, which is what the writer of "\d+" means.
  out += end == at ? '\\' : static_cast<char>(code);
  return end;
}

Result<Token> quoted_token(std::string_view text, size_t start) {
  const char mark = text[start];
  std::string content;
  for (size_t at = start + 1; at < text.size();) {
    const size_t plain = at;
    while (at < text.size() && text[at] != mark && text[at] != '\\') ++at;
    content += text.substr(plain, at - plain);
    if (char_at(text, at) == mark) {
      return Token{mark == '"' ? Token::Kind::literal : Token::Kind::name, text.substr(start, at + 1 - start), start,
                   std::move(content)};
    }
    if (at + 1 >= text.size()) break;
    at = append_escape(content, text, at + 1);
  }
  return error_at(start, fmt::format("this {} is never closed", mark));
}

Token word_token(std::string_view text, size_t start) {
  size_t end = start;
  while (continues_name(char_at(text, end))) ++end;
  const std::string_view word = text.substr(start, end - start);
  if (std::optional<Value> value = keyword_value(word)) return {Token::Kind::literal, word, start, *std::move(value)};
  if (const std::optional<Operator> op = operator_spelt(word)) return {Token::Kind::op, word, start, {}, *op};
  return {Token::Kind::name, word, start, word};
}

Result<Token> symbol_token(std::string_view text, size_t start) {
  if (text.substr(start).starts_with("?:")) return Token{Token::Kind::punctuation, text.substr(start, 2), start};
  if (std::string_view("()[]{},;.?:").find(text[start]) == std::string_view::npos) {
    for (size_t length = 3; length > 0; --length) {
      const std::string_view symbol = text.substr(start, length);
      if (const std::optional<Operator> op = operator_spelt(symbol))
        return Token{Token::Kind::op, symbol, start, {}, *op};
    }
    if (static_cast<unsigned char>(text[start]) >= 0x80) {
      return error_at(start, "only ASCII may stand outside a string; is this a curly quote or a special space?");
    }
    if (text[start] != '=') return error_at(start, fmt::format("unexpected '{}'", printable(text.substr(start, 1))));
  }
  return Token{Token::Kind::punctuation, text.substr(start, 1), start};
}

}  // namespace

Error error_at(size_t offset, std::string_view cause) {
  return fail("column {}: {}", offset + 1, cause);
}

Result<Token> token_at(std::string_view text, size_t offset) {
  ALLOT_ASSIGN(const size_t start, skip_blanks(text, offset));
  if (start == text.size()) return Token{Token::Kind::end, {}, start};
  const char first = text[start];
  if (is_digit(first) || (first == '.' && is_digit(char_at(text, start + 1)))) return number_token(text, start);
  if (first == '"' || first == '\'') return quoted_token(text, start);
  if (starts_name(first)) return word_token(text, start);
  return symbol_token(text, start);
}

bool is_attribute_name(std::string_view name) {
  return !name.empty() && starts_name(name[0]) && std::all_of(name.begin(), name.end(), continues_name) &&
         !keyword_value(name) && !iequals(name, "is") && !iequals(name, "isnt");
}

}  // namespace allot::classad
