// The submit daemon's decisions, with no socket, clock or database.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "submit/core/base/effects.h"
#include "submit/core/base/identity.h"

namespace allot::submit {

// An attempt that has not been seen to end.
struct RunningAttempt {
  Claim claim;
  Launch launch;
};

// Its memory runs ahead of the disk by the changes not yet committed. If a commit fails, build a new core from the
// store and drop this one, with its session and all its effects.
class SubmitCore {
 public:
  SubmitCore(Identity identity, QueueImage image, Now now);
  ~SubmitCore();

  // A tool's call. `id` is the service's choice, and is never used twice. Each call gets replies until one lacks
  // `more`.
  void on_call(CallId id, const Caller& caller, const Call& call, Now now);
  // The tool has taken a reply that said `more`. A long listing goes on only then.
  void on_reply_taken(CallId id, Now now);
  // For an unanswered call, and for every Submit and WaitForJobs, which may keep an attached job alive.
  void on_caller_gone(CallId id);

  void on_connected(Now now);
  void on_message(const ToSubmitter& message, Now now);
  void on_disconnected(Now now);
  // How much the session's link has yet to write. While that is much, long messages are held back.
  void on_link_backlog(size_t bytes);

  void on_history(const HistoryPage& page, Now now);
  void on_filtered(CallId call, const FilterVerdict& verdict, Now now);
  void on_events_written(const std::vector<int64_t>& serials);
  // From now on it changes nothing: it refuses with `problem`, starts no job and settles no claim.
  void on_disk_unwritable(std::string problem);

  // Call when next_deadline() has passed. Work that is cut into turns asks for a deadline that already has.
  void on_time(Now now);
  std::optional<WallTime> next_deadline() const;

  Effects take_effects();

  std::optional<RunningAttempt> find_attempt(ClaimId claim) const;
  std::optional<RunningAttempt> find_attempt(JobId job) const;
  // The pool's queues, as it last heard. Its own comes first.
  const QueueDirectory& directory() const;

  // Aborts unless every index and count equals a recount.
  void check_invariants() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace allot::submit
