// The printf-like formats of -format, applied to ClassAd values.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "schema/base/result.h"
#include "schema/classad/value.h"

namespace allot::tools {

// Text around at most one conversion: printf's, or %v (any value), %V (as a literal), %r (not evaluated), %T (a
// duration) or %Y (a date).
class ValueFormat {
 public:
  // \n, \t and the like are replaced, as a shell leaves them.
  static Result<ValueFormat> parse(std::string_view format);

  bool wants_source() const { return conversion_ == 'r' || conversion_ == 'R'; }
  // Empty, text and all, where the value does not suit the conversion.
  std::string apply(const classad::Value& value) const;

 private:
  std::string padded(std::string text) const;

  std::string before_;
  std::string flags_;  // between the % and the conversion
  char conversion_ = 0;
  std::string after_;
};

// "  0+01:02:03" and " 7/04 12:21", as HTCondor's listings have them.
std::string days_and_clock(int64_t seconds);
std::string month_day_and_time(int64_t unix_seconds);

}  // namespace allot::tools
