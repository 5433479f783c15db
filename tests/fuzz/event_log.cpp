// Any text gives jobs with an id each, in order.
#include "tools/condor/logged_jobs.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto jobs = allot::tools::condor::jobs_in_log({data, size}, "job.log", "alice");
  for (size_t i = 1; i < jobs.size(); ++i)
    ALLOT_INVARIANT(std::pair(jobs[i - 1].cluster, jobs[i - 1].procs.first) <
                    std::pair(jobs[i].cluster, jobs[i].procs.first));
  return 0;
}
