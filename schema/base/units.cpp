#include "schema/base/units.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <csignal>
#include <vector>

#include "schema/base/text.h"

namespace allot {
namespace {

constexpr int64_t kMinute = 60;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kDay = 24 * kHour;
constexpr double kLongestDuration = 1000.0 * 365 * kDay;
constexpr double kLargestSize = 4e18;
constexpr std::string_view kSizeLetters = "BKMGTP";

// Takes the leading digits, with any fraction, off `text`.
std::optional<double> take_decimal(std::string_view& text) {
  const size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::optional<double> number = parse_real(text.substr(0, end));
  text = trim(text.substr(end));
  return number;
}

std::optional<double> bytes_in_suffix(std::string_view suffix) {
  const std::string upper = to_upper(suffix);
  const size_t power = kSizeLetters.find(upper.front());
  const std::string_view rest = std::string_view(upper).substr(1);
  if (power == std::string_view::npos || !(rest.empty() || (power > 0 && (rest == "B" || rest == "IB" || rest == "I"))))
    return std::nullopt;
  return std::pow(1024.0, static_cast<double>(power));
}

struct TimeUnit {
  std::string_view word;  // any prefix of it will do
  int64_t seconds;
};
constexpr std::array kTimeUnits = {TimeUnit{"seconds", 1},    TimeUnit{"secs", 1},        TimeUnit{"minutes", kMinute},
                                   TimeUnit{"mins", kMinute}, TimeUnit{"hours", kHour},   TimeUnit{"hrs", kHour},
                                   TimeUnit{"days", kDay},    TimeUnit{"weeks", 7 * kDay}};

std::optional<double> seconds_in_words(std::string_view text) {
  double total = 0;
  while (!text.empty()) {
    const std::optional<double> number = take_decimal(text);
    const std::string_view word = text.substr(0, text.find_first_of("0123456789 \t"));
    const auto* const unit = std::find_if(kTimeUnits.begin(), kTimeUnits.end(),
                                          [&](const TimeUnit& row) { return istarts_with(row.word, word); });
    if (!number || word.empty() || unit == kTimeUnits.end()) return std::nullopt;
    total += *number * static_cast<double>(unit->seconds);
    text = trim(text.substr(word.size()));
  }
  return total;
}

std::optional<double> seconds_in_clock(std::string_view text, BareTime bare) {
  const size_t dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  std::vector<std::string_view> parts = split_exact(has_days ? text.substr(dash + 1) : text, ':');
  if (parts.size() > 3) return std::nullopt;
  std::vector<int64_t> scales = {kHour, kMinute, 1};
  if (has_days) {
    parts.insert(parts.begin(), text.substr(0, dash));
    scales.insert(scales.begin(), kDay);
  } else if (parts.size() == 2) {
    scales = {kMinute, 1};
  } else if (parts.size() == 1) {
    scales = {bare == BareTime::minutes ? kMinute : 1};
  }
  double total = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::optional<int64_t> number = parse_integer(parts[i]);
    if (!number || parts[i].starts_with('-')) return std::nullopt;
    total += static_cast<double>(*number) * static_cast<double>(scales[i]);
  }
  return total;
}

struct NamedSignal {
  std::string_view name;
  int number;
};
constexpr auto kSignals = std::to_array<NamedSignal>(
    {{"HUP", SIGHUP},   {"INT", SIGINT},     {"QUIT", SIGQUIT}, {"ILL", SIGILL},   {"TRAP", SIGTRAP},
     {"ABRT", SIGABRT}, {"BUS", SIGBUS},     {"FPE", SIGFPE},   {"KILL", SIGKILL}, {"USR1", SIGUSR1},
     {"SEGV", SIGSEGV}, {"USR2", SIGUSR2},   {"PIPE", SIGPIPE}, {"ALRM", SIGALRM}, {"TERM", SIGTERM},
     {"CHLD", SIGCHLD}, {"CONT", SIGCONT},   {"STOP", SIGSTOP}, {"TSTP", SIGTSTP}, {"TTIN", SIGTTIN},
     {"TTOU", SIGTTOU}, {"URG", SIGURG},     {"XCPU", SIGXCPU}, {"XFSZ", SIGXFSZ}, {"VTALRM", SIGVTALRM},
     {"PROF", SIGPROF}, {"WINCH", SIGWINCH}, {"IO", SIGIO},     {"PWR", SIGPWR},   {"SYS", SIGSYS}});

}  // namespace

Result<int64_t> parse_size(std::string_view text, SizeUnit unit) {
  const auto unit_bytes = static_cast<double>(unit);
  std::string_view rest = trim(text);
  const std::optional<double> number = take_decimal(rest);
  const std::optional<double> scale = rest.empty() ? unit_bytes : bytes_in_suffix(rest);
  if (!number || !scale) return fail("'{}' is not a size; write it like 512M or 16G", printable(text));
  if (*number * *scale > kLargestSize) return fail("the size '{}' is too large", printable(text));
  return static_cast<int64_t>(std::ceil(*number * *scale / unit_bytes));
}

std::string format_size(int64_t size, SizeUnit unit) {
  if (size == 0) return "0";
  size_t power = 0;
  for (auto bytes = static_cast<int64_t>(unit); bytes > 1; bytes /= 1024) ++power;
  for (; size % 1024 == 0 && power + 1 < kSizeLetters.size(); ++power) size /= 1024;
  return fmt::format("{}{}", size, kSizeLetters[power]);
}

Result<Seconds> parse_duration(std::string_view text, BareTime bare) {
  const std::string_view clean = trim(text);
  const bool has_units = !clean.empty() && std::isalpha(static_cast<unsigned char>(clean.back())) != 0;
  const std::optional<double> seconds = has_units ? seconds_in_words(clean) : seconds_in_clock(clean, bare);
  if (!seconds) {
    return fail("'{}' is not a length of time; write {}, H:M:S, D-H:M:S or the like of 90m", printable(text),
                bare == BareTime::minutes ? "minutes" : "seconds");
  }
  if (*seconds > kLongestDuration) return fail("the time '{}' is too long; the most is 1000 years", printable(text));
  return Seconds{std::llround(*seconds)};
}

Result<std::optional<Seconds>> parse_time_limit(std::string_view text, BareTime bare) {
  for (const std::string_view word : {"unlimited", "infinite", "never", "none", "-1"}) {
    if (iequals(trim(text), word)) return std::optional<Seconds>();
  }
  ALLOT_ASSIGN(const Seconds length, parse_duration(text, bare));
  return std::optional(length);
}

std::string format_duration(Seconds length) {
  const int64_t total = std::max<int64_t>(length.count(), 0);
  const std::string days = total >= kDay ? fmt::format("{}-", total / kDay) : "";
  return fmt::format("{}{:02}:{:02}:{:02}", days, total % kDay / kHour, total % kHour / kMinute, total % kMinute);
}

std::string format_brief_duration(Seconds length) {
  constexpr std::array kUnits = {TimeUnit{"d", kDay}, TimeUnit{"h", kHour}, TimeUnit{"m", kMinute}, TimeUnit{"s", 1}};
  const int64_t total = std::max<int64_t>(length.count(), 0);
  for (size_t i = 0; i + 1 < kUnits.size(); ++i) {
    if (total < kUnits[i].seconds) continue;
    const int64_t lesser = total % kUnits[i].seconds / kUnits[i + 1].seconds;
    return fmt::format("{}{}{}", total / kUnits[i].seconds, kUnits[i].word,
                       lesser == 0 ? "" : fmt::format("{}{}", lesser, kUnits[i + 1].word));
  }
  return fmt::format("{}s", total);
}

Result<int> parse_signal(std::string_view text) {
  std::string_view name = trim(text);
  if (const auto number = parse_integer(name); number && *number > 0 && *number < NSIG)
    return static_cast<int>(*number);
  if (istarts_with(name, "SIG")) name.remove_prefix(3);
  for (const NamedSignal& row : kSignals) {
    if (iequals(row.name, name)) return row.number;
  }
  return fail("'{}' is not a signal; write a name such as TERM or USR1, or its number", printable(text));
}

std::string signal_name(int signal) {
  for (const NamedSignal& row : kSignals) {
    if (row.number == signal) return std::string(row.name);
  }
  return std::to_string(signal);
}

}  // namespace allot
