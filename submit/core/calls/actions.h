// The calls that change jobs in the queue.
#pragma once

#include "schema/proto/queue_calls.h"
#include "submit/core/calls/call_handler.h"
#include "submit/core/calls/selection.h"

namespace allot::submit {

inline bool is_requeue(JobAction action) {
  return action == JobAction::requeue || action == JobAction::requeue_held;
}

// For every action but an edit.
Result<CallHandlerPtr> make_action(Context& context, CallId id, const Caller& caller, ActOnJobs request);
// Whether the caller has more than an owner's rights over the block.
bool oversees(const Context& context, const Caller& caller, const Block& block);
// Whether the caller may change the block. If not, jobs that the filter named are counted as denied.
bool permit(const Context& context, const Caller& caller, const Selection& selection, const Block& block, int64_t count,
            Acted& acted);

}  // namespace allot::submit
