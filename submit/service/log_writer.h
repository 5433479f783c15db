// Writes job event logs off the loop.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "schema/net/user_work.h"
#include "schema/proto/queue_records.h"

namespace allot::submit {

// A user's events for the logs of one folder are written in order. A folder that hangs holds up no other user's logs,
// and the same user's only once several hang. Its events are kept up to a bound, and later ones are given up.
class LogWriter {
 public:
  using OnWritten = std::function<void(const std::vector<int64_t>& serials)>;
  using OnFlushed = std::function<void(const std::vector<std::string>& problems)>;

  // An event that cannot be written is logged and given up, and counts as written.
  LogWriter(net::EventLoop& loop, OnWritten on_written);

  // With `recovered`, the daemon may have written some of them before it died: those are not written twice.
  void write(std::vector<LogEvent> events, bool recovered = false);

  bool is_writing(uint32_t uid) const { return users_.contains(uid); }
  // Only while is_writing(). Calls back once the user's events so far are written, or after a few seconds. It does not
  // wait again for a folder that has taken that long.
  void after_writing(uint32_t uid, OnFlushed done);

 private:
  struct Batch {
    uint64_t number = 0;
    std::vector<LogEvent> events;
    bool recovered = false;
  };
  struct Folder {
    BootTime since{};      // when the batch that is being written was handed over
    uint64_t writing = 0;  // its number
    Batch next;
  };
  struct Waiter {
    uint64_t last_batch = 0;
    OnFlushed done;
    std::vector<std::string> problems;
  };
  struct User {
    User(net::EventLoop& loop, BootTime now) : progressed(now), patience(loop) {}
    std::map<std::string, Folder> folders;
    std::set<std::string> overdue_folders;
    std::set<uint64_t> awaited;  // the unwritten batches of the other folders
    std::deque<Waiter> waiters;
    size_t unwritten_bytes = 0;
    int64_t lost = 0;
    BootTime progressed;
    net::Timer patience;
  };

  bool must_give_up(uint32_t uid, const User& user, const std::string& folder, BootTime now) const;
  void add(User& user, const std::string& folder, LogEvent event, bool recovered);
  void start(uint32_t uid, const std::string& folder);
  void on_batch_written(uint32_t uid, const std::string& folder, const Batch& batch,
                        const std::vector<std::string>& problems);
  static void stop_waiting(User& user);
  static void release_waiters(User& user, uint64_t below_batch);

  net::EventLoop& loop_;
  OnWritten on_written_;
  net::UserWork work_;
  std::map<uint32_t, User> users_;
  uint64_t last_batch_ = 0;
};

}  // namespace allot::submit
