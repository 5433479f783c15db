// Changing the claim of a running job. The submit daemon alone numbers a claim's revisions.
//
// Tokens that the negotiator grants go out at once, under an odd revision, but are committed only when every machine
// has recorded them. If the session ends before that, the claim as it is stored overtakes them, so no copy keeps a
// grant that a later negotiator has not made.
#pragma once

#include "submit/core/lifecycle/context.h"

namespace allot::submit {

// These change a job that was taken from the queue and has an attempt. settle() must follow.
void amend_time_limit(Context& context, Jobs& job, std::optional<Seconds> limit);
void release_tokens(Context& context, Jobs& job, const std::string& holder, const Tres& tokens);
// The command that they were lent to has exited with this code.
void end_loan(Context& context, Jobs& job, const std::string& holder, int32_t exit_code);
// The job keeps what was lent to `holder`, and gives back what it has beyond `tokens`. Returns what it still lacks.
Tres keep_only(Context& context, Jobs& job, const std::string& holder, const Tres& tokens);

// Returns the want's id.
uint64_t want_tokens(Context& context, const Attempt& attempt, CallId call, TakeTokens request);
// Does nothing for one that has ended.
void drop_want(Context& context, ClaimId claim, uint64_t id);
// After the snapshot.
void repeat_wants(Context& context);
// Returns the call that the answer ends, if it does.
std::optional<CallId> on_want_answered(Context& context, const WantAnswered& answer);
void on_later_revision(Context& context, const AmendClaim& change);

}  // namespace allot::submit
