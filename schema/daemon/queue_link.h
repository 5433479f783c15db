// Links to a submit daemon, on which another daemon makes a user's calls.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "schema/daemon/daemon.h"
#include "schema/proto/queues.h"

namespace allot {

// The uid of a caller whom the machine does not know, and who therefore owns no job.
inline constexpr uint32_t kUnknownUid = UINT32_MAX;

// Dials once, and checks who answers. The link is started, with handlers that do nothing. An error has the cause
// queue_away.
void dial_queue(Daemon& daemon, const std::string& name, const std::string& address, Daemon::OnDialled done);

// The same, but the link is then a tool's connection of the user who has the caller's name there.
void act_for(Daemon& daemon, const QueueEntry& queue, Caller caller, Daemon::OnDialled done);

// Makes one call for a user, and hangs up after the last answer. There is always a last one: it has no `more`.
void call_for(Daemon& daemon, const QueueEntry& queue, Caller caller, Call call,
              std::function<void(const Answer&)> on_answer);

Error lost_queue(const std::string& name, const Error& why);

// The links to one submit daemon, whose address changes with the head. A head that has died closes no link and refuses
// no dial, so at a new address the links are cut, and the dials that are under way begin again. It must outlive the
// loop's run.
class QueueLinks {
 public:
  using Dial = std::function<void(const std::string& address, Daemon::OnDialled)>;

  const std::string& address() const { return address_; }
  void set_address(const std::string& address);
  void open(Dial dial, Daemon::OnDialled done);

 private:
  struct Opening {
    Dial dial;
    Daemon::OnDialled done;
  };

  std::string address_;
  uint64_t last_dial_ = 0;
  std::map<uint64_t, Opening> openings_;  // by the number of their latest dial
  std::vector<std::weak_ptr<net::Connection>> links_;
};

}  // namespace allot
