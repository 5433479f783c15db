// A key is a row: its name, and what reads its value into the settings.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "schema/base/result.h"
#include "schema/base/text.h"
#include "schema/proto/settings.h"

namespace allot::config {

// An error quotes the value and says what would be right. The caller adds the place and the key.
using Setter = std::function<Status(std::string_view value)>;

struct Key {
  std::string_view name;
  Setter set;  // empty for a key that is known and has no effect
};
using Keys = std::vector<Key>;

// In any letter case. Null if there is none.
const Key* find_key(const Keys& keys, std::string_view name);
std::vector<std::string> key_names(const Keys& keys);

template <class Target, class Parse>
Setter into(Target& target, Parse parse) {
  return [&target, parse](std::string_view text) -> Status {
    ALLOT_ASSIGN(target, parse(text));
    return {};
  };
}

// The place of `text` among `words`, in any letter case.
Result<size_t> read_choice(std::string_view text, const std::vector<std::string>& words);

// Sets an enumeration whose values, from 0, are `words`.
template <class Enum>
Setter one_of(Enum& target, std::vector<std::string> words) {
  return [&target, words = std::move(words)](std::string_view text) -> Status {
    ALLOT_ASSIGN(const size_t place, read_choice(text, words));
    target = static_cast<Enum>(place);
    return {};
  };
}

// Numbers may be written as arithmetic, as HTCondor allows: "50 - 2 * 4".
Result<Amount> read_amount(std::string_view text);
Result<int64_t> read_count(std::string_view text);
Result<int64_t> read_positive(std::string_view text);
Result<int64_t> read_mebibytes(std::string_view text);
Result<int64_t> read_kibibytes(std::string_view text);
// These give nothing for 0, -1, `unlimited` and `infinite`.
Result<std::optional<int64_t>> read_count_cap(std::string_view text);
Result<std::optional<int64_t>> read_memory_cap(std::string_view text);

// Named for what a bare number means.
Result<Seconds> read_seconds(std::string_view text);
Result<Seconds> read_minutes(std::string_view text);
Result<Seconds> read_interval(std::string_view text);  // seconds, and at least one
Result<std::optional<Seconds>> read_minutes_cap(std::string_view text);
Result<WallTime> read_date(std::string_view text);

Result<bool> read_flag(std::string_view text);
Result<std::string> read_text(std::string_view text);
Result<std::string> read_expression(std::string_view text);
Result<std::vector<std::string>> read_list(std::string_view text);
// The same, and empty for ALL.
Result<std::vector<std::string>> read_selection(std::string_view text);

// "CPU=1.0,Mem=0.25G,GRES/gpu=2", for one unit of each resource.
Result<std::map<std::string, double, std::less<>>> read_weights(std::string_view text);

}  // namespace allot::config
