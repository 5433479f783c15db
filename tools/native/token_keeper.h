// Running a command with tokens that are lent to it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "schema/base/result.h"
#include "schema/base/values.h"

namespace allot::tools::native {

struct Loan {
  std::function<Status()> take;
  // May be called more than once, from another process, and though nothing was taken.
  std::function<void(int exit_code, std::optional<Seconds> patience)> give_back;
};

// Takes the loan, runs the command, and returns its exit code, which is 128 + N if signal N ended it. The loan goes
// back once the command and all that it started are dead, and no sooner.
//
// A second process, the keeper, is the command's parent. Each of the two kills the command and gives back if the other
// is killed. The keeper has a process group and a name of its own, so that what is aimed at the command misses it.
Result<int> run_with_loan(const Loan& loan, const std::vector<std::string>& command);

}  // namespace allot::tools::native
