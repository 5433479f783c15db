// Writes job event logs, with their owners' rights, off the loop.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "schema/net/event_loop.h"
#include "schema/proto/queue_records.h"

namespace allot::submit {

// Each user's events are written in order, and a user whose file system hangs holds up no other.
class LogWriter {
 public:
  using OnWritten = std::function<void(const std::vector<int64_t>& serials)>;
  using OnFlushed = std::function<void(const std::vector<std::string>& problems)>;

  // An event that cannot be written is logged and given up, and counts as written.
  LogWriter(net::EventLoop& loop, OnWritten on_written) : loop_(loop), on_written_(std::move(on_written)) {}

  // With `recovered`, the daemon may have written some of them before it died: those are not written twice.
  void write(std::vector<LogEvent> events, bool recovered = false);

  bool is_writing(uint32_t uid) const { return users_.contains(uid); }
  // Only while is_writing(). Calls back once the user's events so far are written, or after a few seconds.
  void after_writing(uint32_t uid, OnFlushed done);

 private:
  struct Batch {
    std::vector<LogEvent> events;
    bool recovered = false;
    std::vector<OnFlushed> waiting;
  };
  struct User {
    explicit User(net::EventLoop& loop) : patience(loop) {}
    Batch next;
    std::vector<OnFlushed> waiting;  // for the batch that is being written
    bool writing = false;
    net::Timer patience;
  };

  void start(uint32_t uid);

  net::EventLoop& loop_;
  OnWritten on_written_;
  std::map<uint32_t, User> users_;
};

}  // namespace allot::submit
