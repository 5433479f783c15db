// Small operations on ASCII text that every parser shares.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace allot {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);

// These ignore letter case.
bool iequals(std::string_view a, std::string_view b);
bool istarts_with(std::string_view text, std::string_view prefix);
bool iends_with(std::string_view text, std::string_view suffix);
struct ILess {
  using is_transparent = void;
  bool operator()(std::string_view a, std::string_view b) const;
};

// Splits at any of `separators`, trims each piece and drops the empty ones.
std::vector<std::string> split_list(std::string_view text, std::string_view separators = ", \t");
// Splits at `separator` and keeps every piece as it is.
std::vector<std::string_view> split_exact(std::string_view text, char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator = ",");
bool contains(const std::vector<std::string>& list, std::string_view item);

// The whole text must be the number.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);
// true, yes, on, t, y or 1, and their opposites, in any letter case.
std::optional<bool> parse_boolean(std::string_view text);

// The candidate that `word` is most likely a mistyping of, if one is close.
std::optional<std::string> nearest_word(std::string_view word, const std::vector<std::string>& candidates);
// "; did you mean X?", or nothing.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

// Replaces control characters with '?', so that another user's text cannot drive a terminal.
std::string printable(std::string_view text);

}  // namespace allot
