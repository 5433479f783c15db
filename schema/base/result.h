// How a failure travels: bad input is a returned Error, a broken invariant aborts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <boost/system/result.hpp>
#include <fmt/format.h>

namespace allot {

enum class RefusalCause : int32_t;  // in call.proto, whose messages are built on this file

// A sentence for the user that names the place, the value and what would be right.
struct ErrorFields {
  std::string message;
  bool retry_may_help = false;  // "not now" rather than "never": a tool exits 75
  RefusalCause cause{};
};

// The base keeps Error(text) from compiling, while Error{text} does. Otherwise a Result<std::string> could not tell its
// value from its error.
struct Error : ErrorFields {};

template <class T>
using Result = boost::system::result<T, Error>;
using Status = Result<void>;

template <class... Args>
Error fail(fmt::format_string<Args...> format, Args&&... args) {
  return Error{fmt::format(format, std::forward<Args>(args)...)};
}

// For a failure that some dialect has words of its own for.
template <class... Args>
Error fail(RefusalCause cause, fmt::format_string<Args...> format, Args&&... args) {
  return Error{fmt::format(format, std::forward<Args>(args)...), false, cause};
}

// "WHAT: the text of errno".
Error system_failure(std::string_view what);

// The same error with "PLACE: " before it.
Error located(std::string_view place, Error error);

[[noreturn]] void abort_on_broken_invariant(const char* condition, const char* file, int line);

// Boost calls this when value() is asked of an error.
[[noreturn]] void throw_exception_from_error(const Error& error, const boost::source_location& where);

}  // namespace allot

// Checked in every build.
#define ALLOT_INVARIANT(condition) \
  ((condition) ? void() : ::allot::abort_on_broken_invariant(#condition, __FILE__, __LINE__))

// Returns the error of a Result from the calling function.
#define ALLOT_TRY(...)                                                              \
  do {                                                                              \
    if (auto allot_tried = (__VA_ARGS__); !allot_tried) return allot_tried.error(); \
  } while (false)

// ALLOT_ASSIGN(auto size, parse_size(text)) takes the value of a Result, or returns its error.
#define ALLOT_ASSIGN(target, ...) ALLOT_ASSIGN_VIA(ALLOT_JOIN(allot_result_, __COUNTER__), target, __VA_ARGS__)
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations
#define ALLOT_ASSIGN_VIA(result, target, ...) \
  auto result = (__VA_ARGS__);                \
  if (!result) return result.error();         \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ALLOT_JOIN(a, b) ALLOT_JOIN_EXPANDED(a, b)
#define ALLOT_JOIN_EXPANDED(a, b) a##b
