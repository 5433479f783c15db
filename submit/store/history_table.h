// The part of the queue's database that holds ended jobs.
#pragma once

#include "schema/jobs/job_id.h"
#include "schema/store/database.h"
#include "submit/core/base/effects.h"
#include "submit/store/history_index.h"

namespace allot::submit {

// Adds nothing if there is no such cluster. `failures` may be null.
Status read_cluster(store::Database& database, int64_t number, std::vector<ClusterRecord>& clusters,
                    std::vector<FailedJobs>* failures);

Status take_from_history(store::Database& database, const RequeuedJobs& requeued);

// Tells the index of the entries after its end.
Status update_history_index(store::Database& database, HistoryIndex& index);

// Adds the new entries, and drops a bounded number of those past the limits.
Status write_history(store::Database& database, HistoryIndex& index, const Changes& changes);

// Looks at a bounded number of rows, so a page may be empty and still have a next.
Status read_history(store::Database& database, const HistoryIndex& index, const HistoryQuery& query, HistoryPage& page);

}  // namespace allot::submit
