// The calls that are under way: which handler answers each, and which wait for others.
#pragma once

#include <deque>
#include <functional>

#include "submit/core/calls/call_handler.h"

namespace allot::submit {

class Calls {
 public:
  explicit Calls(Context& context) : context_(context) {}

  // A call that it does not know goes to the negotiator, unless it came from there.
  void begin(CallId id, const Caller& caller, const Call& call, bool from_negotiator);
  // These do nothing for a call that has ended.
  void deliver(CallId id, const std::function<Progress(CallHandler&)>& event);
  void resume(CallId id);
  void drop(CallId id);

  void on_disconnected();
  void on_cluster_moved(int64_t cluster);
  void on_effects_taken();

 private:
  // Only the first call in a line is under way.
  enum class LineKind {
    edits,     // each user's
    requeues,  // everyone's, so that two do not bring back the same ended job
    listings,  // each user's of the pool, whose long answers would fill the negotiator's link
  };
  using Line = std::pair<LineKind, uint32_t>;

  struct Entry {
    CallHandlerPtr handler;
    uint32_t uid = 0;
    std::optional<Line> line;
    std::optional<int64_t> awaited_cluster;
    bool scheduled = false;
  };

  Status open(CallId id, const Caller& caller, const Call& call, bool from_negotiator);
  void advance(CallId id, const std::function<Progress(CallHandler&)>& event);
  void take_turn(CallId id);
  void end(CallId id);

  Context& context_;
  std::map<CallId, Entry> entries_;
  std::vector<CallId> after_commit_;
  std::map<Line, std::deque<CallId>> lines_;
  std::set<std::pair<int64_t, CallId>> waits_;
};

}  // namespace allot::submit
