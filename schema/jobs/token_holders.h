// Who, within a job, has taken some of its tokens.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace allot {

// A loan is for one command, and goes back only when that has ended.
inline std::string loan_holder(uint64_t key) {
  return fmt::format("run:{:x}", key);
}
inline bool is_loan(std::string_view holder) {
  return holder.starts_with("run:");
}

// One task of a step. What it takes is given back by name, and is first its own to give.
inline std::string task_holder(std::string_view step, std::string_view task) {
  return fmt::format("task:{}.{}", step, task);
}

}  // namespace allot
