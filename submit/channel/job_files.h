// The submit side's half of one attempt's file transfer.
#pragma once

#include <optional>

#include "schema/posix/users.h"
#include "schema/transfer/piece_reader.h"
#include "schema/transfer/piece_writer.h"
#include "submit/channel/live_attempt.h"

namespace allot::submit {

// The job's Launch alone decides which files an agent reaches, and its user's rights whether it may. Every call blocks
// on the disk, so make them away from the loop, one at a time.
class JobFiles {
 public:
  explicit JobFiles(LiveAttempt attempt) : attempt_(std::move(attempt)) {}
  JobFiles(const JobFiles&) = delete;

  FilePiece next_input();
  // Answers with a failure, or else an end. After the last piece, or a failure, another transfer may begin.
  FilePiece put_output(const PutOutput& put);
  // Closes its files, and removes output that has come only in part.
  void abandon();
  // Whether abandon() has anything to do. This alone does not block.
  bool is_in_use() const { return reader_ || writer_; }

 private:
  Result<posix::ActingAs> act_as_owner();
  std::vector<transfer::Source> input_sources() const;
  Status write_output(const PutOutput& put);
  Result<std::string> output_destination(const std::string& name, bool checkpoint) const;
  Status commit_output(bool last);
  std::string in_job_folder(const std::string& path) const;
  std::string checkpoint_folder() const;

  LiveAttempt attempt_;
  std::optional<posix::User> owner_;
  std::optional<transfer::PieceReader> reader_;
  std::optional<transfer::PieceWriter> writer_;
};

}  // namespace allot::submit
