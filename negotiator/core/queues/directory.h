// The pool's queues, and the job ids that are leased to each.
#pragma once

#include <optional>
#include <string>

#include "negotiator/core/submitters.h"
#include "schema/proto/queues.h"

namespace allot::negotiator {

// No id is leased twice, and no one hears of a lease before it is on disk.
class Directory {
 public:
  Directory(Outbox& outbox, const Submitters& submitters) : outbox_(outbox), submitters_(submitters) {}

  void restore(const QueueDirectory& stored) { wanted_ = stored_ = stored; }
  void on_want(const std::string& name, const WantJobIds& want, int64_t first_job_id);
  // Its ids stay spent.
  void forget(const std::string& name);
  // A submit daemon has come, gone or moved.
  void touch() { untold_ = true; }

  // A write has failed, and is to be tried again.
  bool dirty() const { return !writing_ && wanted_ != stored_; }
  void flush();

  QueueDirectory current() const;
  // Where agents relay calls.
  SubmitterAddresses addresses() const;
  // Tells the submit daemons and the login nodes, if there is news. Returns whether the home queue is now another.
  bool publish();

 private:
  int32_t free_lane(const QueueEntry& queue) const;

  Outbox& outbox_;
  const Submitters& submitters_;
  QueueDirectory wanted_;
  QueueDirectory stored_;
  std::string problem_;
  std::string home_;
  bool writing_ = false;
  bool untold_ = true;
};

}  // namespace allot::negotiator
