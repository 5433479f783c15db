// TaskProlog and TaskEpilog. The calling process is the job's user already, and each call blocks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "startd_agent/shepherd/variables.h"

namespace allot::agent {

// Carries out the lines `export NAME=VALUE` and `unset NAME`, and returns what the lines `print TEXT` say.
std::string apply_prolog_output(std::string_view output, Variables& variables);

// Empty commands are passed over. What they print goes to this process's standard streams.
Status run_task_prologs(const std::vector<std::string>& commands, Variables& variables, Millis timeout);
void run_task_epilogs(const std::vector<std::string>& commands, Variables variables, const std::string& folder,
                      Millis timeout);

}  // namespace allot::agent
