// Answers a question about the past of limits.
#pragma once

#include "negotiator/core/history/unwritten_history.h"
#include "schema/store/database.h"

namespace allot::negotiator {

// It only reads, so it may run on a connection and a thread of its own.
Result<LimitHistory> read_limit_history(store::Database& database, const GetLimitHistory& query,
                                        const history::UnwrittenHistory& unwritten);

}  // namespace allot::negotiator
