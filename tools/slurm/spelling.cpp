#include "tools/slurm/spelling.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/posix/process.h"
#include "schema/resources/tres_text.h"

namespace allot::tools::slurm {

int64_t unix_now() {
  return unix_seconds(read_clocks().wall);
}

std::string short_duration(int64_t seconds) {
  seconds = std::max<int64_t>(seconds, 0);
  if (seconds >= 86400) return long_duration(seconds);
  if (seconds >= 3600) return fmt::format("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  return fmt::format("{}:{:02}", seconds / 60, seconds % 60);
}

std::string long_duration(int64_t seconds) {
  return format_duration(Seconds{std::max<int64_t>(seconds, 0)});
}

std::string cpu_duration(int64_t milliseconds) {
  if (milliseconds == 0 || milliseconds >= 3'600'000) return long_duration(milliseconds / 1000);
  return fmt::format("{:02}:{:02}.{:03}", milliseconds / 60'000, milliseconds / 1000 % 60, milliseconds % 1000);
}

std::string date_text(std::optional<int64_t> time, std::string_view if_absent) {
  if (!time) return std::string(if_absent);
  static const std::string format = posix::environment_value("SLURM_TIME_FORMAT").value_or("");
  if (format.find('%') == std::string::npos) return format_timestamp(from_unix_seconds(*time));
  const std::time_t moment = *time;
  std::tm local{};
  localtime_r(&moment, &local);
  std::array<char, 256> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format.c_str(), &local)};
}

std::string memory_text(int64_t mib, bool in_mib) {
  return in_mib && mib > 0 ? fmt::format("{}M", mib) : format_size(mib, SizeUnit::mib);
}

std::string tres_text(const Tres& tres, bool in_mib) {
  std::vector<std::string> items = split_list(format_tres(tres), ",");
  for (std::string& item : items) {
    if (item.starts_with("mem=")) item = "mem=" + memory_text(tres.at("mem").ceil(), in_mib);
  }
  return join(items);
}

std::string or_null(std::string text) {
  if (text.empty()) text = "(null)";
  return text;
}

}  // namespace allot::tools::slurm
