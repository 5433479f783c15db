#include "schema/transfer/piece_reader.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/posix/files.h"
#include "schema/transfer/file_names.h"

namespace allot::transfer {
namespace {

std::string resolved_path(const std::string& path) {
  std::array<char, PATH_MAX> buffer;
  return realpath(path.c_str(), buffer.data()) != nullptr ? std::string(buffer.data()) + "/" : "";
}

}  // namespace

bool leads_within(const std::string& path, const std::string& folder) {
  const std::string top = resolved_path(folder);
  return !top.empty() && resolved_path(path).starts_with(top);
}

PieceReader::PieceReader(std::vector<Source> sources, std::string boundary)
    : waiting_(std::move(sources)), boundary_(std::move(boundary)) {
  std::reverse(waiting_.begin(), waiting_.end());
}

FilePiece PieceReader::next() {
  errno = 0;
  Result<FilePiece> piece = read_next();
  return piece ? *std::move(piece) : failure_piece(piece.error(), errno);
}

Result<FilePiece> PieceReader::read_next() {
  while (!file_) {
    if (waiting_.empty()) return FilePiece{.kind = PieceKind::end};
    current_ = std::move(waiting_.back());
    waiting_.pop_back();
    ALLOT_TRY(open(current_));
    if (!file_ && !current_.name.empty()) {
      return FilePiece{
          .kind = PieceKind::folder, .name = current_.name, .mode = mode_, .from_checkpoint = current_.from_checkpoint};
    }
  }
  return read_piece();
}

Status PieceReader::open(const Source& source) {
  if (source.path.find("://") != std::string::npos && !posix::exists(source.path)) {
    return fail("{}: URLs are not transferred; have the job fetch it", source.path);
  }
  ALLOT_ASSIGN(posix::Descriptor file, posix::open_file(source.path, O_RDONLY | O_NONBLOCK));
  if (!boundary_.empty() && !leads_within(source.path, boundary_)) {
    return fail("{}: it leads outside the job's scratch folder", source.path);
  }
  struct stat status {};
  if (fstat(file.get(), &status) != 0) return system_failure(source.path);
  mode_ = (status.st_mode & 0777) | (source.executable ? 0500 : 0);
  if (S_ISDIR(status.st_mode)) return queue_entries(source);
  if (!S_ISREG(status.st_mode)) return fail("{}: it is neither a file nor a folder", source.path);
  file_ = std::move(file);
  offset_ = 0;
  return {};
}

Status PieceReader::queue_entries(const Source& folder) {
  ALLOT_ASSIGN(const std::vector<std::string> names, posix::list_folder(folder.path));
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    std::string path = folder.path + (folder.path.ends_with('/') ? "" : "/") + *name;
    if (posix::is_folder(path) && leads_within(folder.path, path)) {
      return fail("{}: it is a link to a folder that holds it", path);
    }
    waiting_.push_back({.path = std::move(path),
                        .name = folder.name.empty() ? *name : folder.name + "/" + *name,
                        .from_checkpoint = folder.from_checkpoint});
  }
  return {};
}

Result<FilePiece> PieceReader::read_piece() {
  struct stat status {};
  if (fstat(file_.get(), &status) != 0) return system_failure(current_.path);
  FilePiece piece{.name = current_.name, .mode = mode_, .offset = offset_, .from_checkpoint = current_.from_checkpoint};
  piece.data.resize(std::clamp<int64_t>(status.st_size - offset_, 0, kPieceBytes));
  const ssize_t count = read(file_.get(), piece.data.data(), piece.data.size());
  if (count < 0) return system_failure(current_.path);
  piece.data.resize(count);
  offset_ += count;
  if (count == 0 || offset_ >= status.st_size) file_.reset();
  return piece;
}

}  // namespace allot::transfer
