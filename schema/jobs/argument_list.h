// HTCondor's two syntaxes for a job's arguments and environment.
//
// In the new one, white space parts words, single quotes keep it, and '' within them is one quote. A job's Arguments
// and Environment attributes hold that. The old one has no quoting, and is held in Args.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/classad/ad.h"

namespace allot {

// The new syntax, without the outer double quotes. split_arguments(join_arguments(words)) gives any words back.
Result<std::vector<std::string>> split_arguments(std::string_view text);
std::string join_arguments(const std::vector<std::string>& words);

// As typed in a submit file: the new syntax within double quotes, where "" is one; otherwise the old, where \" is one.
Result<std::vector<std::string>> parse_submit_arguments(std::string_view text);
// The same for NAME=VALUE entries, which the old syntax parts with semicolons.
Result<std::vector<std::string>> parse_submit_environment(std::string_view text);

// The words after the command, from Arguments or else Args.
Result<std::vector<std::string>> job_arguments(const classad::Ad& job);
// NAME=VALUE entries, from Environment, which is join_arguments() of them.
Result<std::vector<std::string>> job_environment(const classad::Ad& job);

// This process's variables, as NAME=VALUE entries.
std::vector<std::string> current_environment();

}  // namespace allot
