// The thread that writes a database. It commits whatever arrived during the last commit, with no timer.
#pragma once

#include <functional>
#include <memory>

#include "schema/store/database.h"

namespace allot::store {

// Writes are committed, and their `done` called, in the order given. When a commit fails, every write in it fails, and
// so does every write that was queued before the owner heard: none that assumed an earlier one ever lands without it.
class Committer {
 public:
  using Work = std::function<Status(Database&)>;
  using Done = std::function<void(const Status&)>;
  // Runs a task on the owner's thread: EventLoop::post.
  using Post = std::function<void(std::function<void()>)>;

  // From now on the database is used only by `work`.
  Committer(Database& database, Post post);
  // Commits what is queued, and calls no more `done`.
  ~Committer();

  // `work` runs on the writer thread inside a transaction. Either may be empty: with no work, `done` says that all
  // earlier writes are on disk.
  void write(Work work, Done done = {});
  // Every write has been reported.
  bool idle() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace allot::store
