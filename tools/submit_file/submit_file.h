// From the text of a submit file to its jobs, all or nothing. It calls no daemon.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "schema/classad/ad.h"
#include "schema/proto/queue_calls.h"
#include "tools/submit_file/job_draft.h"

namespace allot::tools {

struct SubmitFile {
  std::string name;  // what messages call it
  std::string text;
  std::vector<std::pair<std::string, std::string>> predefined;  // macros that the file need not use
  std::vector<std::string> defaults;                            // KEY=VALUE, set before the file is read
  std::vector<std::string>
      appended;                      // KEY=VALUE, set before each queue statement; or a statement to replace the file's
  std::optional<std::string> queue;  // the arguments of a queue statement, for a file that has none
  classad::Ad overrides;             // every job gets these, whatever the file says
  std::optional<int64_t> most_jobs;  // a file that makes more is refused before they are built
  FileChecks file_checks = FileChecks::all;
  // Called at most once, and only if the file uses $(Cluster).
  std::function<Result<int64_t>()> reserve_cluster = [] { return 1; };
};

struct SubmitFileJobs {
  ClusterJobs jobs;                   // its cluster is 0 unless one was reserved; it may have no blocks
  std::vector<std::string> warnings;  // "FILE:LINE: a sentence"
  // With FileChecks::none, a statement whose items come from files or a command is not carried out, and this is set.
  bool awaits_files = false;

  int64_t count() const;
};

// Paths are taken from the current folder. Every error starts with "FILE:LINE: ", or names the option at fault.
Result<SubmitFileJobs> read_submit_file(const SubmitFile& file);

}  // namespace allot::tools
