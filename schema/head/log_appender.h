// The active head's side of one database's log: it appends each commit, and keeps the log short.
#pragma once

#include <atomic>
#include <thread>

#include "schema/head/log_keys.h"
#include "schema/head/term.h"

namespace allot::head {

// An entry is added only while the term's key stands and the tip is the one before it. A commit whose fate cannot be
// learnt, or that etcd takes and the disk does not, ends the term: the next head finds out from the log.
class LogAppender final : public store::CommitLog {
 public:
  static constexpr int64_t kShortestTrimmedLog = int64_t{8} << 20;

  // The file at `path` is at `tip`. The second connection is for the thread that takes snapshots.
  LogAppender(Term& term, std::unique_ptr<Etcd> etcd, std::unique_ptr<Etcd> second, std::string name, std::string path,
              LogPosition tip, int64_t shortest_trimmed = kShortestTrimmedLog);
  ~LogAppender() override;

  Status append(store::Database& database, std::string_view commit) override;
  void on_committed(const Status& outcome) override;

 private:
  Transaction guard() const;
  Status store_parts(LogEntry& entry, std::string_view commit);
  // Tries until the answer is known. `landed` is the tip that the transaction would make.
  Status settle(const Transaction& transaction, const LogPosition& landed);
  Error give_up(std::string_view why);
  // Replaces the entries with a snapshot, if they have outgrown the last one.
  Status trim(int64_t bytes_at_tip);

  Term& term_;
  std::unique_ptr<Etcd> etcd_;
  std::unique_ptr<Etcd> trimmers_etcd_;
  LogKeys keys_;
  std::string path_;
  LogPosition tip_;
  int64_t shortest_trimmed_;
  std::atomic<int64_t> trim_at_ = 0;  // in the tip's count of bytes
  std::atomic<bool> trimming_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread trimmer_;
};

}  // namespace allot::head
