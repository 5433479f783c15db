// A call that may take several turns, or wait for the store or the negotiator.
#pragma once

#include "schema/wire/answer.h"
#include "submit/core/lifecycle/context.h"

namespace allot::submit {

enum class Progress {
  again,         // step() once more, after other work
  after_commit,  // the same, once its changes so far have been taken
  waiting,       // until one of the handlers is called
  handed_over,   // step() its successor in its place
  done,
};

class CallHandler {
 public:
  CallHandler(Context& context, CallId id, Caller caller) : context_(context), id_(id), caller_(std::move(caller)) {}
  virtual ~CallHandler() = default;

  // Does some work, and more until the turn is over. It is also called once the tool has taken a reply, and when a
  // watched cluster moves.
  virtual Progress step() = 0;
  virtual Progress on_history(const HistoryPage& /*page*/) { return Progress::waiting; }
  virtual Progress on_admitted(const Admitted& /*admitted*/) { return Progress::waiting; }
  virtual Progress on_filtered(const FilterVerdict& /*verdict*/) { return Progress::waiting; }
  virtual Progress on_answer(const Answer& /*answer*/) { return Progress::waiting; }
  virtual Progress on_disconnected() { return Progress::waiting; }
  // Whether it goes on with no one to answer, so as not to leave its work half done.
  virtual bool outlives_caller() const { return false; }
  // Its caller has gone, and it does not outlive that.
  virtual void on_dropped() {}
  // After Progress::handed_over.
  virtual std::unique_ptr<CallHandler> successor() { return nullptr; }

 protected:
  Progress answer(Answer answer, std::optional<uint32_t> after_logs_of = {}) {
    const bool more = answer.more;
    context_.effects.replies.push_back({id_, std::move(answer), after_logs_of});
    return more ? Progress::waiting : Progress::done;
  }
  Progress refuse(Error error) { return answer(allot::refuse(std::move(error))); }
  Progress refuse(Refusal refusal) { return answer({.refusal = std::move(refusal)}); }

  Context& context_;
  const CallId id_;
  const Caller caller_;
};

using CallHandlerPtr = std::unique_ptr<CallHandler>;

inline Error negotiator_away(std::string_view consequence) {
  return {fmt::format("the negotiator cannot be reached, so {}; try again, or start it with `allot up`", consequence),
          true};
}

}  // namespace allot::submit
