// A job's list of concurrency limits: name[:amount], split by commas or spaces, in any letter case.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/base/values.h"

namespace allot {

// Letters, digits and _ . - @ + only, as in matlab, large.db or ansys@server.
bool is_token_name(std::string_view name);

// The tokens, as license/NAME in lower case. A name given twice is summed. An amount must be a positive number.
Result<Tres> parse_limit_list(std::string_view text);

// For a list whose items may have alternatives, as in "vcs|xcelium:2,db": each set of tokens that would do, in the
// order in which they are to be tried. A list without any gives one set.
Result<std::vector<Tres>> parse_limit_choices(std::string_view text);

// The license/ entries of `tokens` as a list, in order of name: "db:2,matlab".
std::string format_limit_list(const Tres& tokens);

// The list as HTCondor stores it: checked, in lower case, sorted and joined by commas, each item as it was written.
// It may have alternatives.
Result<std::string> normalise_limit_list(std::string_view text);

// The list without the items of one name.
std::string drop_token(std::string_view list, std::string_view name);

}  // namespace allot
