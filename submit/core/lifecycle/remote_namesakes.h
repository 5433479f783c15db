// Finds the jobs in other queues that a new singleton has to wait for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "submit/core/lifecycle/context.h"

namespace allot::submit {

// It asks one submit daemon at a time, through the negotiator. One that cannot be asked is passed over with a warning,
// so that it stops no submission.
class RemoteNamesakes {
 public:
  RemoteNamesakes(Context& context, CallId call) : context_(context), call_(call) {}

  // Asks the next submit daemon for the user's jobs of this name. Returns whether an answer is awaited.
  bool look_up(const Caller& caller, const std::string& name);
  // These return whether it was waiting for an answer.
  bool on_answer(const Answer& answer);
  bool on_disconnected();

  // Open terms that wait for all that it found.
  const std::vector<DependencyTerm>& terms() const { return terms_; }
  std::vector<std::string> warnings() const;

 private:
  Context& context_;
  CallId call_;
  std::vector<std::string> asked_;
  bool awaiting_ = false;  // the last of those
  std::vector<std::string> unheard_;
  std::vector<DependencyTerm> terms_;
};

}  // namespace allot::submit
