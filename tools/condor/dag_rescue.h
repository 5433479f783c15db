// What a workflow has finished, kept beside its file from one run to the next.
//
// FILE.lock names the run that is under way. FILE.rescueNNN lists, in DONE lines, the nodes that had succeeded when a
// run ended with work left; the highest number counts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tools/client/client.h"
#include "tools/condor/dag_file.h"

namespace allot::tools::condor {

struct DagLock {
  int64_t id = 0;
  int64_t since = 0;  // Unix seconds
};

Result<std::optional<DagLock>> read_dag_lock(const std::string& file);
// Fails if there is one already.
Status take_dag_lock(const std::string& file, DagLock lock);
void drop_dag_lock(const std::string& file);

// Marks the nodes that the latest rescue file lists, and returns its path. Empty if there is none.
Result<std::string> apply_rescue_file(const std::string& file, Dag& dag);
// Renames each to NAME.old.
Status retire_rescue_files(const std::string& file);

struct DagOutcome {
  size_t done = 0;
  std::vector<std::string> failed;  // they ran, and did not succeed
  std::string rescue_file;          // empty if every node is done
};

// Closes a run that has no node left in the queue: marks the nodes that the history shows to have succeeded, writes the
// next rescue file if any is left, and drops the lock.
Result<DagOutcome> close_dag_run(Client& client, const std::string& file, DagLock lock, Dag& dag);

}  // namespace allot::tools::condor
