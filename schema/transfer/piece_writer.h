// Puts the pieces of a transfer back together.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "schema/posix/descriptor.h"
#include "schema/posix/files.h"
#include "schema/proto/channel.h"

namespace allot::transfer {

// Each file or folder grows under a hidden name beside its destination, and none takes its place before commit(). The
// sender is not trusted: it reaches only the destinations that it is given, and what it has itself made beneath them.
// It writes with the rights of the calling thread.
class PieceWriter {
 public:
  // The path for a name with no slash in it, or why there is none.
  using Destinations = std::function<Result<std::string>(const std::string& name)>;

  // A later writer with the same `tag` clears away what this one leaves if its process dies.
  PieceWriter(Destinations destinations, std::string tag, posix::Durability durability)
      : destinations_(std::move(destinations)), tag_(std::move(tag)), durability_(durability) {}

  // Takes a piece of a file, or a folder.
  Status add(const FilePiece& piece);
  // A file replaces its destination, and a folder is merged into it.
  Status commit();
  // Removes what is not committed.
  void discard();

 private:
  struct Draft {
    std::string name;
    std::string path;
    std::string destination;
  };

  Result<std::string> draft_path(const std::string& name);
  Status begin(const FilePiece& piece);
  Status close_file();

  Destinations destinations_;
  std::string tag_;
  posix::Durability durability_;
  std::vector<Draft> drafts_;
  std::vector<std::string> folders_;  // those made within drafts
  posix::Descriptor file_;
  std::string file_name_;
  int64_t file_size_ = 0;
};

}  // namespace allot::transfer
