// Cuts files and folders into the pieces in which they travel.
#pragma once

#include <string>
#include <vector>

#include "schema/posix/descriptor.h"
#include "schema/proto/channel.h"

namespace allot::transfer {

inline constexpr size_t kPieceBytes = size_t{1} << 20;

struct Source {
  std::string path;
  std::string name;  // at the other end; empty sends a folder's contents without the folder
  bool executable = false;
  bool from_checkpoint = false;
};

// Holds one piece at a time, however large the files. It reads with the rights of the calling thread.
class PieceReader {
 public:
  // With a `boundary`, a path that leads out of that folder is a failure.
  explicit PieceReader(std::vector<Source> sources, std::string boundary = {});

  // The last is an end or a failure.
  FilePiece next();

 private:
  Result<FilePiece> read_next();
  Status open(const Source& source);
  Status queue_entries(const Source& folder);
  Result<FilePiece> read_piece();

  std::vector<Source> waiting_;  // the next one last
  std::string boundary_;
  Source current_;
  posix::Descriptor file_;
  uint32_t mode_ = 0;
  int64_t offset_ = 0;
};

// Whether the path, with its symbolic links followed, exists and lies in the folder.
bool leads_within(const std::string& path, const std::string& folder);

}  // namespace allot::transfer
