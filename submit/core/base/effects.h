// The values that pass between the submit daemon's core, its store and its service.
#pragma once

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "schema/jobs/job_id.h"
#include "schema/proto/call.h"
#include "schema/proto/queue_calls.h"
#include "schema/proto/queue_records.h"
#include "schema/proto/site_filter.h"
#include "schema/proto/submitter_link.h"

namespace allot::submit {

// Jobs in order, in half the room of a JobId. An id that no job can have gets the place of the next that one can.
inline int64_t row_id(JobId job) {
  constexpr int64_t kLastCluster = std::numeric_limits<int64_t>::max() / kProcLimit - 1;
  return std::clamp<int64_t>(job.cluster, 0, kLastCluster) * kProcLimit + std::clamp<int64_t>(job.proc, 0, kProcLimit);
}

// All that the store holds but the history.
struct QueueImage {
  QueueCounters counters;
  std::optional<Policy> policy;
  std::vector<PolicyChange> policy_changes;  // since `policy`, in order
  MachineKinds machines;
  QueueDirectory directory;
  std::vector<TaskIds> task_ids;  // the oldest first
  std::vector<ClusterRecord> clusters;
  std::vector<std::string> blocks;  // each an encoded BlockRecord, in order of id
  std::vector<FailedJobs> failures;
  std::vector<Receipt> receipts;
  std::vector<UsageRecord> usage;
  std::vector<LogEvent> unwritten_events;
};

// A block is filed under its last proc, which stays the same as jobs are taken from its front.
struct BlockChange {
  JobId last;
  std::string record;  // an encoded BlockRecord; empty deletes it
};

// A settled term of a block's dependencies, which is kept beside the block's record and overrides it.
struct TermChange {
  JobId block;
  int64_t place = 0;
  std::optional<DependencyTerm> term;  // absent deletes all of the block's
};

// What SQLite spends on a record: its share of a page that holds only whole rows, and its entry in an index.
inline int64_t bytes_on_disk(int64_t record_bytes) {
  constexpr int64_t kPage = 4096;
  constexpr int64_t kUsable = kPage - 36;
  constexpr int64_t kOtherColumns = 64;
  constexpr int64_t kIndexEntry = 24;
  const int64_t row = record_bytes + kOtherColumns;
  return kIndexEntry + (row <= kUsable ? kPage / (kUsable / row) : (row / kUsable + 1) * kPage);
}

struct HistoryLimits {
  int64_t rows = 0;
  int64_t bytes = 0;
};

struct HistoryEntry {
  int64_t position = 0;  // QueueCounters::history_end and history_rows, once it is added
  int64_t row = 0;
  JobId last;
  int64_t first_proc = 0;
  std::string owner;
  WallTime recorded;
  bool earlier_attempt = false;
  std::string record;  // an encoded BlockRecord
};

// A cluster whose last job has left the queue. It is dropped when its owner's history is trimmed to this position.
struct ClosedCluster {
  int64_t cluster = 0;
  int64_t position = 0;
};

// A row of the history whose jobs are in the queue again. It becomes an earlier attempt, and is no longer a failure.
struct RequeuedJobs {
  int64_t position = 0;
  JobId last;
};

// One transaction.
struct Changes {
  std::optional<QueueCounters> counters;
  std::optional<Policy> policy;  // it takes the place of the stored one, and of its changes
  std::vector<PolicyChange> policy_changes;
  std::optional<MachineKinds> machines;
  std::optional<QueueDirectory> directory;
  std::vector<TaskIds> task_ids;
  std::vector<Receipt> receipts;
  int64_t forget_receipts_below = 0;
  std::vector<ClusterRecord> opened;
  std::vector<RequeuedJobs> requeued;
  std::vector<BlockChange> blocks;
  std::vector<TermChange> terms;
  std::vector<FailedJobs> failures;
  std::vector<HistoryEntry> history;
  std::vector<ClosedCluster> closed;
  std::optional<HistoryLimits> history_limits;  // the history is trimmed toward these
  std::vector<UsageRecord> usage;
  int64_t forget_usage_to = 0;
  std::vector<LogEvent> events;  // to be written to their logs once committed
  std::vector<int64_t> written_events;

  bool empty() const {
    return !counters && !policy && policy_changes.empty() && !machines && !directory && receipts.empty() &&
           opened.empty() && blocks.empty() && terms.empty() && failures.empty() && history.empty() && closed.empty() &&
           usage.empty() && forget_usage_to == 0 && events.empty() && written_events.empty();
  }
};

// Asks for a page of the history, the newest first. With neither clusters nor owners, every row is chosen. It
// never has both.
struct HistoryQuery {
  CallId call{};
  std::vector<int64_t> clusters;
  std::optional<int64_t> proc;  // only rows that may hold this one
  std::vector<std::string> owners;
  std::optional<WallTime> since;
  bool earlier_attempts = false;
  int64_t up_to = 0;  // a position
  int64_t rows = 0;   // at most; 0 asks only for the records and failures of `clusters`
};

struct HistoryPage {
  CallId call{};
  std::vector<BlockRecord> rows;
  std::vector<int64_t> positions;       // of the rows
  std::vector<ClusterRecord> clusters;  // in order of number
  std::vector<FailedJobs> failures;
  std::optional<int64_t> next;  // the `up_to` of the next page
  std::string error;
  std::optional<WallTime> gaps_until;  // see HistoryIndex
  int64_t rows_kept = 0;
};

// The answer to a ReadJobOutput, but for what is in the file.
struct OutputRead {
  Caller owner;
  ReadJobOutput request;
  JobOutput output;
  bool comes_at_end = false;  // by file transfer, so it may not be here yet
};

struct Reply {
  CallId call{};
  Answer answer;
  std::optional<uint32_t> after_logs_of;   // held back until this user's events are in their logs
  std::shared_ptr<const OutputRead> read;  // in place of `answer`
};

struct Mail {
  Caller owner;
  std::string program;
  std::string recipient;
  std::string subject;
  std::vector<std::string> environment;
};

// Commit `changes` first. Nothing else may be done unless that succeeds.
struct Effects {
  Changes changes;
  std::vector<FromSubmitter> to_negotiator;  // void if the session has ended since they were taken
  std::vector<Reply> replies;
  std::vector<HistoryQuery> queries;  // each is answered with on_history
  std::vector<Mail> mail;
  std::vector<std::pair<CallId, FilterCall>> filter_calls;  // each is answered with on_filtered
};

}  // namespace allot::submit
