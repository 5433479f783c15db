#include "tools/client/value_format.h"

#include <algorithm>
#include <cstdio>
#include <ctime>

#include "schema/base/text.h"
#include "tools/cli/foreign_text.h"

namespace allot::tools {
namespace {

// `format` is made here from checked parts, and never straight from the user's text.
template <class T>
std::string with_printf(const std::string& format, T argument) {
  std::string text(std::max(std::snprintf(nullptr, 0, format.c_str(), argument), 0), '\0');
  std::snprintf(text.data(), text.size() + 1, format.c_str(), argument);
  return text;
}

// The end of the flags, width and precision that start at `at`. A number has at most four digits.
size_t end_of_flags(std::string_view format, size_t at) {
  const auto skip = [&](std::string_view allowed, size_t most) {
    at = std::min({format.find_first_not_of(allowed, at), format.size(), at + most});
  };
  skip("-+ #0", 5);
  skip("0123456789", 4);
  if (format.substr(at).starts_with('.')) {
    ++at;
    skip("0123456789", 4);
  }
  return at;
}

}  // namespace

Result<ValueFormat> ValueFormat::parse(std::string_view format) {
  constexpr std::string_view kEscapes = "abfnrtv\\\"'";
  ValueFormat parsed;
  for (size_t i = 0; i < format.size(); ++i) {
    std::string& text = parsed.conversion_ == 0 ? parsed.before_ : parsed.after_;
    const char next = i + 1 < format.size() ? format[i + 1] : '\0';
    if (format[i] == '\\' && kEscapes.find(next) != std::string_view::npos) {
      text += "\a\b\f\n\r\t\v\\\"'"[kEscapes.find(format[++i])];
    } else if (format[i] != '%' || next == '%') {
      text += format[i];
      if (format[i] == '%') ++i;
    } else if (parsed.conversion_ != 0) {
      return fail("the format '{}' has two conversions; give a -format for each value", printable(format));
    } else {
      const size_t end = end_of_flags(format, i + 1);
      parsed.flags_ = format.substr(i + 1, end - i - 1);
      i = format.find_first_not_of("lh", end);
      if (i == std::string_view::npos ||
          std::string_view("diuoxXcfFeEgGsvVrRTY").find(format[i]) == std::string_view::npos) {
        return fail("the format '{}' has a bad conversion; use %s, %d, %f or %v, and %% for a per cent sign",
                    printable(format));
      }
      parsed.conversion_ = format[i];
    }
  }
  return parsed;
}

std::string ValueFormat::padded(std::string text) const {
  text = printable_value(text);
  if (!flags_.empty()) text = with_printf("%" + flags_ + "s", text.c_str());
  return before_ + text + after_;
}

std::string ValueFormat::apply(const classad::Value& value) const {
  if (conversion_ == 0) return before_;
  if (conversion_ == 'V') return padded(value.unparse());
  if (conversion_ == 'v' || wants_source()) return padded(value.display());
  if (conversion_ == 's') return value.is_undefined() || value.is_error() ? "" : padded(value.display());
  const std::optional<int64_t> whole = value.as_integer();
  if (!whole) return "";
  if (conversion_ == 'T') return padded(days_and_clock(*whole));
  if (conversion_ == 'Y') return padded(month_day_and_time(*whole));
  if (conversion_ == 'c') return padded(std::string(1, static_cast<char>(*whole)));
  const bool real = std::string_view("fFeEgG").find(conversion_) != std::string_view::npos;
  return before_ +
         (real ? with_printf("%" + flags_ + conversion_, value.as_real().value_or(0))
               : with_printf("%" + flags_ + "ll" + conversion_, static_cast<long long>(*whole))) +
         after_;
}

std::string days_and_clock(int64_t seconds) {
  seconds = std::max<int64_t>(seconds, 0);
  return fmt::format("{:3}+{:02}:{:02}:{:02}", seconds / 86400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}

std::string month_day_and_time(int64_t unix_seconds) {
  const std::time_t moment = unix_seconds;
  std::tm at{};
  localtime_r(&moment, &at);
  return fmt::format("{:2}/{:02} {:02}:{:02}", at.tm_mon + 1, at.tm_mday, at.tm_hour, at.tm_min);
}

}  // namespace allot::tools
