// The file in which an agent and one shepherd keep a claim, from before its first process until it is settled.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/posix/descriptor.h"
#include "schema/proto/shepherd.h"

namespace allot::agent {

struct RecordedClaim {
  Order order;
  int shepherd_pid = 0;  // set once processes may have been made
  std::optional<int> session;
  std::vector<AmendClaim> amendments;
  std::optional<RunEnded> ended;
};

// Whenever a writer is killed, a reader finds whole entries. Nothing is synced: what a power cut loses of a record, it
// also loses of the processes. The file serves one claim after another, so that a job costs no new inode.
class ClaimRecord {
 public:
  // Makes the file if it is missing. One of a newer format is refused untouched.
  static Result<ClaimRecord> open(const std::string& path);

  // Absent if it holds no claim. Later entries go after those that were read.
  Result<std::optional<RecordedClaim>> read();
  // Costs the same however often the claim has been amended.
  std::optional<Order> read_order();
  // The record must be empty.
  Status begin(Order order);
  Status append(const RecordEntry& entry);
  Status clear();

 private:
  ClaimRecord(posix::Descriptor file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}
  Status write_at(size_t offset, std::string_view bytes);
  std::optional<std::string> read_entry();

  posix::Descriptor file_;
  std::string path_;
  size_t end_ = 0;
};

// Added to the path of a scratch folder, it names the batch script.
inline constexpr std::string_view kScriptSuffix = ".script";

// The scratch folder of a job whose shepherd found its usual one taken.
std::string spare_scratch_path(const Order& order, int shepherd_number);

// The files of shepherd `number`, within the spool folder.
std::string record_name(int number);
std::string shepherd_socket_name(int number);
// The number in a record's name.
std::optional<int> record_number(std::string_view name);

}  // namespace allot::agent
