// A search of the queues: the question for each submit daemon, and the rows made of their answers.
#pragma once

#include <string>
#include <vector>

#include "negotiator/web/http.h"
#include "schema/jobs/job_summary.h"
#include "schema/proto/queue_calls.h"

namespace allot::web {

inline constexpr int64_t kMostJobRows = 1000;

// Jobs that are alike but for their procs.
struct JobRow {
  std::string submitter;
  int64_t cluster = 0;
  ProcRange procs;
  JobSummary summary;
};

struct JobRows {
  std::vector<JobRow> rows;
  bool more = false;
  std::vector<std::string> problems;  // one for each submit daemon that refused
};

// What to ask each submit daemon, in order, for the parameters search, state, from and limit. `block_limit` is one more
// than the rows that are wanted.
Result<std::vector<ListJobs>> job_searches_of(const HttpRequest& request);

// Stops at `most` rows in all.
Status add_job_rows(JobRows& found, const JobList& list, size_t most, WallTime now);

}  // namespace allot::web
