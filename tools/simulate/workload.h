// Jobs that once ran, as a log tells of them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/request.h"
#include "tools/client/job_listing.h"

namespace allot::tools {

struct PastJob {
  WallTime submitted{};
  Seconds run_time{};
  Request request;  // `per_machine` holds the whole job's amounts, and `machines` is 0 if any number will do
  int64_t priority = 0;
};

// How many jobs were left out, by the reason in words.
using LeftOut = std::map<std::string, int64_t>;

struct Workload {
  std::vector<PastJob> jobs;
  LeftOut dropped;
};

// The Standard Workload Format, plain or gzipped. An error names the file and the line.
Result<Workload> read_swf(const std::string& path);
// What `sacct` printed, with its heading, in columns or with --parsable.
Result<Workload> read_sacct(const std::string& path);

ListJobs history_query();
Workload read_history(const std::vector<ListedJobs>& listing);

// Sorts a TRES list into the request's tokens, machine count and resources.
void set_amounts(Request& request, const Tres& amounts);

}  // namespace allot::tools
