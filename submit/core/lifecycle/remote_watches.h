// Follows the jobs of other submit daemons that this queue's jobs depend on.
#pragma once

#include <map>

#include "submit/core/lifecycle/context.h"

namespace allot::submit {

// The call that asks `queue` about a cluster, for the negotiator to pass on.
ForwardedCall watch_call(CallId id, const std::string& queue, int64_t number, uint64_t seen);

// Each cluster has one question under way, which is answered when the cluster changes.
class RemoteWatches {
 public:
  explicit RemoteWatches(Context& context) : context_(context) {}

  // Asks about the clusters that have newly come to be depended on.
  void ask_new();
  // Returns whether the answer was to one of its questions.
  bool on_answer(const ForwardedAnswer& answer);
  // The directory has come, so a daemon that could not be asked may be back.
  void ask_again();
  void on_disconnected();

 private:
  struct Watch {
    std::string queue;
    uint64_t seen = 0;
    bool asked = false;
  };

  void ask(int64_t cluster, Watch& watch);

  Context& context_;
  std::map<int64_t, Watch> watches_;
  std::map<CallId, int64_t> asked_;
  uint64_t last_call_ = uint64_t{1} << 62;  // apart from the ids of the service and the negotiator
};

}  // namespace allot::submit
