// Asking the negotiator whether pool-wide counts admit a submission or an edit.
#pragma once

#include "submit/core/calls/call_handler.h"

namespace allot::submit {

// Its destruction tells the negotiator that what it granted is now in the queued counts, or was given up.
class PoolCounts {
 public:
  PoolCounts(Context& context, CallId id) : context_(context), id_(id) {}
  PoolCounts(const PoolCounts&) = delete;
  ~PoolCounts();

  void add(const Request& request, int64_t count);
  void replace(JobFacts facts, int64_t count);

  // True if the answer must be awaited: there is something to ask, and nothing is granted in this session.
  Result<bool> ask();
  void on_granted() { granted_ = true; }
  // Returns whether it was waiting for an answer, which will not come.
  bool on_disconnected();

 private:
  Context& context_;
  CallId id_;
  std::map<std::string, Demand> demands_;  // by encoded request
  std::map<JobFacts, int64_t> replaced_;
  bool asked_ = false;
  bool granted_ = false;
};

}  // namespace allot::submit
