// Requeueing Slurm batch jobs that have already left the queue.
#pragma once

#include "submit/core/calls/call_handler.h"
#include "submit/core/calls/selection.h"

namespace allot::submit {

// The second half of a requeue, which adds to `so_far`. The jobs are admitted as new ones are, all or none. Only one
// may be under way at a time.
CallHandlerPtr make_requeue_of_ended(Context& context, CallId id, const Caller& caller, Selection selection, bool held,
                                     Acted so_far);

}  // namespace allot::submit
