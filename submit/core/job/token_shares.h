// Which of a running job's tokens are whose, and for how long it has held them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/proto/queue_records.h"

namespace allot::submit {

const TokenShare* find_share(const Attempt& attempt, std::string_view holder);
// Those that are not lent to a command.
Tres unlent_tokens(const Attempt& attempt);
// The job's own tokens, and the shares of these holders.
std::vector<TokenShare> pinned_shares(const Attempt& attempt, const std::vector<std::string>& within);

// Notes who has taken tokens that the claim is about to get.
void add_share(Attempt& attempt, const std::string& holder, const Tres& tokens);
// Returns its tokens, which are the whole job's until the claim gives them back.
Tres end_share(Attempt& attempt, std::string_view holder);

// How much of a token goes back when `holder` names no amount: its own share if it has one, else the job's own, else
// that of every task.
Amount usual_release(const Attempt& attempt, const std::string& holder, const std::string& token);
// Takes tokens that the claim is about to give back off the shares: the holder's, the job's own, other tasks', and
// loans last.
void reduce_shares(Attempt& attempt, const std::string& holder, const Tres& released);

bool is_done(const Attempt& attempt, uint64_t key);
void note_done(Attempt& attempt, uint64_t key);

// To be called before what the claim is charged changes.
void count_charges(Attempt& attempt, WallTime now);
// What it was charged on average, from its start until `ended`.
Tres average_charges(Attempt attempt, WallTime ended);

}  // namespace allot::submit
