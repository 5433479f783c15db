#include "submit/service/log_writer.h"

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/daemon/log.h"
#include "schema/posix/files.h"
#include "submit/service/log_file.h"

namespace allot::submit {
namespace {

constexpr size_t kLogFoldersOfOneUser = 4;
constexpr Seconds kLogPatience{5};
// Events are given up only while both are passed, so that a burst for a healthy log loses none.
constexpr size_t kMostUnwrittenBytes = size_t{32} << 20;
constexpr Seconds kLogHungAfter{15};
constexpr size_t kMostLogProblemsTold = 8;

size_t bytes_held_by(const LogEvent& event) {
  return sizeof event + event.path.size() + event.text.size() + event.owner.groups.size() * sizeof(std::string);
}

}  // namespace

LogWriter::LogWriter(net::EventLoop& loop, OnWritten on_written)
    : loop_(loop), on_written_(std::move(on_written)), work_(loop, kLogFoldersOfOneUser) {}

void LogWriter::write(std::vector<LogEvent> events, bool recovered) {
  if (events.empty()) return;
  const BootTime now = read_clocks().boot;
  std::vector<std::pair<uint32_t, std::string>> new_folders;
  std::vector<int64_t> given_up;
  for (LogEvent& event : events) {
    const uint32_t uid = event.owner.uid;
    const std::string folder = posix::parent_folder(event.path);
    User& user = users_.try_emplace(uid, loop_, now).first->second;
    if (must_give_up(uid, user, folder, now)) {
      if (user.lost == 0) log::warning("{} hangs, so further events for it are lost", printable(event.path));
      user.lost += event.procs.count;
      given_up.push_back(event.serial);
      continue;
    }
    if (user.folders.try_emplace(folder, Folder{now}).second) new_folders.emplace_back(uid, folder);
    add(user, folder, std::move(event), recovered);
  }
  for (const auto& [uid, folder] : new_folders) start(uid, folder);
  if (!given_up.empty()) on_written_(given_up);
}

bool LogWriter::must_give_up(uint32_t uid, const User& user, const std::string& folder, BootTime now) const {
  if (user.unwritten_bytes < kMostUnwrittenBytes) return false;
  const auto found = user.folders.find(folder);
  if (found != user.folders.end()) return now - found->second.since >= kLogHungAfter;
  return work_.waiting(uid) > 0 && now - user.progressed >= kLogHungAfter;
}

void LogWriter::add(User& user, const std::string& folder, LogEvent event, bool recovered) {
  Batch& batch = user.folders.at(folder).next;
  if (batch.events.empty()) batch.number = ++last_batch_;
  if (!user.overdue_folders.contains(folder)) user.awaited.insert(batch.number);
  user.unwritten_bytes += bytes_held_by(event);
  batch.recovered = batch.recovered || recovered;
  batch.events.push_back(std::move(event));
}

void LogWriter::start(uint32_t uid, const std::string& folder) {
  struct Work {
    Batch batch;
    std::vector<std::string> problems;
  };
  User& user = users_.at(uid);
  Folder& state = user.folders.at(folder);
  const auto work = std::make_shared<Work>(Work{std::exchange(state.next, {})});
  state.since = read_clocks().boot;
  state.writing = work->batch.number;
  user.awaited.insert(state.writing);
  work_.add(
      uid, [work] { work->problems = append_to_logs(work->batch.events, work->batch.recovered); },
      [this, uid, folder, work] { on_batch_written(uid, folder, work->batch, work->problems); });
}

void LogWriter::on_batch_written(uint32_t uid, const std::string& folder, const Batch& batch,
                                 const std::vector<std::string>& problems) {
  User& user = users_.at(uid);
  user.progressed = read_clocks().boot;
  user.awaited.erase(batch.number);
  user.overdue_folders.erase(folder);
  std::vector<int64_t> serials;
  for (const LogEvent& event : batch.events) {
    serials.push_back(event.serial);
    user.unwritten_bytes -= bytes_held_by(event);
  }
  on_written_(serials);
  for (const std::string& problem : problems) {
    log::warning("{}", printable(problem));
    for (Waiter& waiter : user.waiters) {
      const bool is_its_own = batch.number <= waiter.last_batch;
      if (is_its_own && waiter.problems.size() < kMostLogProblemsTold) waiter.problems.push_back(problem);
    }
  }
  if (user.folders.at(folder).next.events.empty()) {
    user.folders.erase(folder);
  } else {
    start(uid, folder);
  }
  release_waiters(user, user.awaited.empty() ? UINT64_MAX : *user.awaited.begin());
  if (!user.folders.empty()) return;
  if (user.lost > 0) log::warning("{} events of uid {} were lost while their logs hung", user.lost, uid);
  users_.erase(uid);
}

void LogWriter::after_writing(uint32_t uid, OnFlushed done) {
  User& user = users_.at(uid);
  user.waiters.push_back({last_batch_, std::move(done)});
  if (user.awaited.empty()) return release_waiters(user, UINT64_MAX);
  if (!user.patience.running()) user.patience.start(kLogPatience, [&user] { stop_waiting(user); });
}

void LogWriter::stop_waiting(User& user) {
  const BootTime now = read_clocks().boot;
  for (const auto& [name, folder] : user.folders) {
    if (now - folder.since < kLogPatience) continue;
    user.overdue_folders.insert(name);
    user.awaited.erase(folder.writing);
    user.awaited.erase(folder.next.number);
  }
  release_waiters(user, UINT64_MAX);
}

void LogWriter::release_waiters(User& user, uint64_t below_batch) {
  while (!user.waiters.empty() && user.waiters.front().last_batch < below_batch) {
    Waiter waiter = std::move(user.waiters.front());
    user.waiters.pop_front();
    if (!user.overdue_folders.empty()) {
      waiter.problems.push_back(fmt::format("the folder {} does not answer, so entries for its event logs wait{}",
                                            printable(*user.overdue_folders.begin()),
                                            user.lost > 0 ? fmt::format(", and {} are lost", user.lost) : ""));
    }
    waiter.done(waiter.problems);
  }
  if (user.waiters.empty()) user.patience.cancel();
}

}  // namespace allot::submit
