#include "submit/service/log_file.h"

#include <map>
#include <set>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/posix/descriptor.h"
#include "schema/posix/users.h"
#include "submit/core/lifecycle/event_log.h"

namespace allot::submit {
namespace {

constexpr size_t kWriteBytes = size_t{256} << 10;
constexpr off_t kTailBytes = off_t{32} << 20;

Result<posix::Descriptor> open_log(const std::string& path) {
  constexpr int kFlags = O_RDWR | O_APPEND | O_NONBLOCK | O_NOCTTY;
  constexpr mode_t kMode = 0644;
  if (auto made = posix::open_file(path, kFlags | O_CREAT | O_EXCL, kMode)) {
    // The daemon's own umask would hide it from the owner's group.
    if (::fchmod(made->get(), kMode) != 0) return system_failure(path);
    return made;
  }
  return posix::open_file(path, kFlags | O_CREAT, kMode);
}

// The whole entries near the end of the file.
std::multiset<std::string> last_entries(int file, off_t size) {
  constexpr std::string_view kEnd = "\n...\n";
  std::string tail(static_cast<size_t>(std::min(size, kTailBytes)), '\0');
  const ssize_t got = ::pread(file, tail.data(), tail.size(), size - std::ssize(tail));
  tail.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
  std::multiset<std::string> entries;
  for (size_t at = 0, end = 0; (end = tail.find(kEnd, at)) != std::string::npos; at = end + kEnd.size()) {
    entries.insert(tail.substr(at, end + kEnd.size() - at));
  }
  return entries;
}

Status append_to_log(const std::string& path, const std::vector<const LogEvent*>& events, bool recovered) {
  ALLOT_ASSIGN(const posix::Descriptor file, open_log(path));
  struct stat status {};
  if (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return fail("{}: not a regular file", path);
  auto written = recovered ? last_entries(file.get(), status.st_size) : std::multiset<std::string>();
  std::string text;
  const auto flush = [&]() -> Status {
    const Status appended = posix::write_all(file.get(), std::exchange(text, {}));
    return appended ? appended : located(path, appended.error());
  };
  for (const LogEvent* event : events) {
    for (int64_t i = 0; i < event->procs.count; ++i) {
      const std::string entry = format_entry(*event, event->procs.first + i * event->procs.step);
      if (written.extract(entry).empty()) text += entry;
      if (text.size() >= kWriteBytes) ALLOT_TRY(flush());
    }
  }
  return flush();
}

}  // namespace

std::vector<std::string> append_to_logs(const std::vector<LogEvent>& events, bool recovered) {
  const Caller& owner = events.front().owner;
  const auto rights = posix::ActingAs::user(posix::user_with_id(owner.uid, owner.gid));
  if (!rights) return {"the event log cannot be written: " + rights.error().message};
  std::map<std::string, std::vector<const LogEvent*>> by_path;
  for (const LogEvent& event : events) by_path[event.path].push_back(&event);
  std::vector<std::string> problems;
  for (const auto& [path, entries] : by_path) {
    const Status appended = append_to_log(path, entries, recovered);
    if (!appended) problems.push_back("the event log cannot be written: " + appended.error().message);
  }
  return problems;
}

}  // namespace allot::submit
