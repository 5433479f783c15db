// All that a migration has read of the site that it comes from.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "schema/proto/account_calls.h"
#include "schema/proto/migration.h"
#include "tools/accounts/dump.h"

namespace allot::tools::migrate {

// Ended jobs, kept encoded, since a site may have a million.
class PastHistory {
 public:
  // A row for jobs that the cluster has already makes that one an earlier attempt.
  void add(int64_t cluster, const Caller& owner, const JobBlock& block);
  // Drops the oldest clusters until so many rows are left, and returns how many went.
  int64_t keep_newest(int64_t rows);
  // Takes out the first few clusters. Empty at the end.
  ImportJobs take_batch();

  int64_t rows() const { return rows_; }
  int64_t last_cluster() const { return clusters_.empty() ? 0 : clusters_.rbegin()->first; }

 private:
  struct Cluster {
    Caller owner;
    std::vector<std::string> rows;  // each an encoded JobBlock
  };

  std::map<int64_t, Cluster> clusters_;
  int64_t rows_ = 0;
};

struct Site {
  std::string root_file;              // of its configuration, within its folder
  std::vector<std::string> settings;  // lines that Allot's configuration adds to that
  std::vector<AccountEdit> qos;
  std::vector<DumpLine> accounts;
  std::vector<AccountEdit> reservations;
  std::vector<UsageTotal> usage;
  PastHistory history;
  int64_t last_end = 0;  // of a job, in Unix seconds
  int64_t next_id = 1;
  std::vector<std::string> replay_machines;  // NodeName= lines, where the configuration has none
  std::vector<std::string> notes;            // what was not brought, or will differ
};

// The exports are the files of FOLDER/exports. One that is missing leaves a note. An error names the file and the line.
Result<Site> read_slurm_site(const std::string& folder);
Result<Site> read_condor_site(const std::string& folder);

// Shell scripts that fill such a folder, and change nothing else.
extern const std::string_view kSlurmExportScript;
extern const std::string_view kCondorExportScript;

}  // namespace allot::tools::migrate
