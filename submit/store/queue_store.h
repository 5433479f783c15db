// The queue and its history in SQLite.
#pragma once

#include <memory>
#include <string>

#include "schema/base/result.h"
#include "submit/core/base/effects.h"

namespace allot::store {
class CommitLog;
}

namespace allot::submit {

// For one thread at a time.
class QueueStore {
 public:
  // Creates the database if there is none. One that is damaged, lost or of a newer format is refused untouched.
  // ":memory:" is a database that lasts as long as the store. `signs` are as for a store::StateFile.
  static Result<QueueStore> open(const std::string& path, std::vector<std::string> signs = {},
                                 store::CommitLog* log = nullptr);

  QueueStore(QueueStore&& other) noexcept;
  QueueStore& operator=(QueueStore&& other) noexcept;
  ~QueueStore();

  Result<QueueImage> load();
  // All of the changes are on the disk when it succeeds, and none when it fails.
  Status commit(const Changes& changes);
  HistoryPage read(const HistoryQuery& query);
  // Succeeds if there is room for more work.
  Status probe();

 private:
  struct Tables;
  explicit QueueStore(std::unique_ptr<Tables> tables);

  std::unique_ptr<Tables> tables_;
};

}  // namespace allot::submit
