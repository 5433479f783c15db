// Keeps a database's file as a copy of its log in etcd.
#pragma once

#include "schema/head/log_keys.h"

namespace allot::head {

// The file only ever holds a state that the log has had, so it has nothing to take back when another head takes over.
class LogFollower {
 public:
  LogFollower(Etcd& etcd, std::string name, std::string path);

  // Brings the file up to the log's tip, and returns that. If there is no log and `may_begin`, the file's contents
  // begin it. An error that no retry helps says what the admin must do, and the file is left as it is.
  Result<LogPosition> catch_up(bool may_begin);
  // Lets go of the file until the next catch_up().
  void close() { copy_.reset(); }
  const std::string& name() const { return keys_.name; }

 private:
  Result<LogPosition> own_position();
  Status begin_log(const LogPosition& own);
  Status check_replaceable(const LogPosition& own, const LogPosition& tip);
  // Both return whether the log still had what they needed.
  Result<bool> replay_after(const LogPosition& own);
  Result<bool> replay(const LogEntry& entry);
  Status load_snapshot();

  Etcd& etcd_;
  LogKeys keys_;
  std::string path_;
  std::optional<store::Database> copy_;
};

}  // namespace allot::head
