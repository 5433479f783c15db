#include "schema/base/result.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <system_error>

namespace allot {

Error system_failure(std::string_view what) {
  const int code = errno;
  return fail("{}: {}", what, std::generic_category().message(code));
}

Error located(std::string_view place, Error error) {
  error.message = fmt::format("{}: {}", place, error.message);
  return error;
}

void abort_on_broken_invariant(const char* condition, const char* file, int line) {
  fmt::print(stderr, "{}:{}: broken invariant: {}\n", file, line, condition);
  std::abort();
}

void throw_exception_from_error(const Error& error, const boost::source_location& /*where*/) {
  throw std::logic_error(error.message);
}

}  // namespace allot
