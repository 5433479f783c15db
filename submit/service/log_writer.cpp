#include "submit/service/log_writer.h"

#include <set>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/daemon/log.h"
#include "schema/posix/descriptor.h"
#include "schema/posix/users.h"
#include "submit/core/event_log.h"

namespace allot::submit {
namespace {

constexpr Seconds kLogPatience{5};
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

// The events are all of one user. Returns what went wrong.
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

}  // namespace

void LogWriter::write(std::vector<LogEvent> events, bool recovered) {
  std::set<uint32_t> owners;
  for (LogEvent& event : events) {
    owners.insert(event.owner.uid);
    Batch& batch = users_.try_emplace(event.owner.uid, loop_).first->second.next;
    batch.recovered = batch.recovered || recovered;
    batch.events.push_back(std::move(event));
  }
  for (const uint32_t uid : owners) {
    if (!users_.at(uid).writing) start(uid);
  }
}

void LogWriter::after_writing(uint32_t uid, OnFlushed done) {
  User& user = users_.at(uid);
  (user.next.events.empty() ? user.waiting : user.next.waiting).push_back(std::move(done));
  if (user.patience.running()) return;
  user.patience.start(kLogPatience, [&user] {
    for (auto* waiting : {&user.waiting, &user.next.waiting}) {
      for (const OnFlushed& impatient : std::exchange(*waiting, {})) impatient({});
    }
  });
}

void LogWriter::start(uint32_t uid) {
  struct Work {
    Batch batch;
    std::vector<std::string> problems;
  };
  User& user = users_.at(uid);
  const auto work = std::make_shared<Work>(Work{std::exchange(user.next, {})});
  user.waiting = std::exchange(work->batch.waiting, {});
  user.writing = true;
  loop_.in_background([work] { work->problems = append_to_logs(work->batch.events, work->batch.recovered); },
                      [this, uid, work] {
                        std::vector<int64_t> serials;
                        for (const LogEvent& event : work->batch.events) serials.push_back(event.serial);
                        for (const std::string& problem : work->problems) log::warning("{}", printable(problem));
                        const auto waiting = std::exchange(users_.at(uid).waiting, {});
                        if (users_.at(uid).next.events.empty()) {
                          users_.erase(uid);
                        } else {
                          start(uid);
                        }
                        on_written_(serials);
                        for (const OnFlushed& done : waiting) done(work->problems);
                      });
}

}  // namespace allot::submit
