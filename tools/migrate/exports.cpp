#include "tools/migrate/exports.h"

#include "schema/base/clock.h"
#include "schema/posix/files.h"

namespace allot::tools::migrate {

Status for_each_line(const Export& file, const std::function<Status(std::string_view, const std::string&)>& visit) {
  int64_t number = 0;
  for (std::string_view rest = file.text; !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (number == 0 && line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
    const std::string place = fmt::format("{}:{}", file.path, ++number);
    if (const Status read = visit(line, place); !read) return located(place, read.error());
  }
  return {};
}

Status Exports::read(std::string_view name, std::string_view what,
                     const std::function<Status(const Export&)>& reader) const {
  Export file{folder_ + std::string(name)};
  if (posix::exists(file.path)) {
    ALLOT_ASSIGN(file.text, posix::read_file(file.path, SIZE_MAX));
  }
  if (file.text.starts_with("\xFF\xFE") || file.text.starts_with("\xFE\xFF"))
    return fail("{}: the file is in UTF-16; save it as UTF-8", file.path);
  if (!trim(file.text).empty()) return reader(file);
  if (!what.empty()) notes_.push_back(fmt::format("{} is missing or empty, so {} not brought.", file.path, what));
  return {};
}

WallTime Exports::date() const {
  const Result<std::string> text = posix::read_file(folder_ + "exported-at");
  const std::optional<int64_t> seconds = text ? parse_integer(trim(*text)) : std::nullopt;
  const WallTime now = read_clocks().wall;
  return seconds > 0 && seconds < unix_seconds(now) ? from_unix_seconds(seconds.value_or(0)) : now;
}

}  // namespace allot::tools::migrate
