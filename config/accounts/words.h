// The Field=value words of an account command, and the kinds of value that they take.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/account_calls.h"

namespace allot::config {

enum class Operation { assign, add, remove };  // =, += and -=

struct Word {
  std::string field;
  Operation operation = Operation::assign;
  std::string value;
};

Result<Word> parse_word(std::string_view text);
Result<std::vector<Word>> parse_words(const std::vector<std::string>& texts);

// sacctmgr takes the start of a field's name, and drops the quotes that a program has put round a value.
void spell_out(Word& word);

// Whether `field` is one of the spellings, which are split by '|', in any letter case.
bool is_spelling(std::string_view spellings, std::string_view field);
std::string first_spelling(std::string_view spellings);

// Nothing, -1, `unlimited` or `none`.
bool means_unset(std::string_view value);

// A name for a new thing, which an error calls a `noun`.
Status check_new_name(std::string_view noun, std::string_view name);
Result<std::string> parse_description(std::string_view value);
Result<int64_t> parse_count(std::string_view value, int64_t most = 4'294'967'295);
Result<bool> parse_switch(std::string_view value);

// Applies =, += or -= to a list, which keeps its order and has no name twice. Removing what is not there is an error.
Status change_list(std::vector<std::string>& list, Operation operation, const std::vector<std::string>& names);

// In quotes, if a shell would need them.
std::string shell_word(std::string_view word);
// An edit as the command that makes it.
std::string command_text(const AccountEdit& edit);

}  // namespace allot::config
