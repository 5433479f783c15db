#include "schema/transfer/piece_writer.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <set>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/base/text.h"

namespace allot::transfer {
namespace {

struct Move {
  std::string from;
  std::string to;
};

bool is_plain_relative_name(std::string_view name) {
  const std::vector<std::string_view> parts = split_exact(name, '/');
  return name.find('\0') == std::string_view::npos && !parts.empty() &&
         std::none_of(parts.begin(), parts.end(),
                      [](auto part) { return part.empty() || part == "." || part == ".."; });
}

// Finds what could stop a move before any is made. A symbolic link in a file's way is replaced, never followed.
Status plan_moves(const std::string& from, const std::string& to, std::vector<Move>& moves) {
  const bool folder = posix::is_folder(from);
  struct stat present {};
  if (lstat(to.c_str(), &present) != 0) {
    if (errno != ENOENT) return system_failure(to);
  } else if (folder && S_ISDIR(present.st_mode)) {
    if (faccessat(AT_FDCWD, to.c_str(), W_OK | X_OK, AT_EACCESS) != 0) return system_failure(to);
    ALLOT_ASSIGN(const std::vector<std::string> names, posix::list_folder(from));
    for (const std::string& name : names) ALLOT_TRY(plan_moves(from + "/" + name, to + "/" + name, moves));
    return {};
  } else if (folder || !(S_ISREG(present.st_mode) || S_ISLNK(present.st_mode))) {
    return fail("{}: something that is not a {} is there already", to, folder ? "folder" : "file");
  }
  moves.push_back({from, to});
  return {};
}

// Two folders with one destination are merged, so the second can be planned only once the first is in place.
Status move_into_place(const Move& move, std::set<std::string>& changed_folders) {
  if (std::rename(move.from.c_str(), move.to.c_str()) == 0) {
    changed_folders.insert(posix::parent_folder(move.to));
    return {};
  }
  if (errno != ENOTEMPTY && errno != EEXIST) return system_failure(move.to);
  std::vector<Move> moves;
  ALLOT_TRY(plan_moves(move.from, move.to, moves));
  for (const Move& inner : moves) ALLOT_TRY(move_into_place(inner, changed_folders));
  return {};
}

}  // namespace

Status PieceWriter::add(const FilePiece& piece) {
  if (piece.kind == PieceKind::folder || piece.offset == 0) {
    ALLOT_TRY(close_file());
    ALLOT_TRY(begin(piece));
    if (piece.kind == PieceKind::folder) return {};
  }
  if (!file_ || piece.name != file_name_ || piece.offset != file_size_) {
    return fail("{}: its pieces came out of order", printable(piece.name));
  }
  if (Status written = posix::write_all(file_.get(), piece.data); !written) {
    return located(file_name_, written.error());
  }
  file_size_ += static_cast<int64_t>(piece.data.size());
  return {};
}

Result<std::string> PieceWriter::draft_path(const std::string& name) {
  if (!is_plain_relative_name(name)) return fail("{}: it leads outside the job's folders", printable(name));
  if (const size_t slash = name.find('/'); slash != std::string::npos) {
    if (drafts_.empty() || drafts_.back().name != name.substr(0, slash)) {
      return fail("{}: it came before its folder", printable(name));
    }
    return drafts_.back().path + name.substr(slash);
  }
  ALLOT_ASSIGN(std::string destination, destinations_(name));
  std::string path = fmt::format("{}/.allot-{}-{}.part", posix::parent_folder(destination), tag_, drafts_.size());
  // If something stays in the way, making the draft fails and says why.
  (void)posix::remove_tree(path);
  drafts_.push_back({name, path, std::move(destination)});
  return path;
}

Status PieceWriter::begin(const FilePiece& piece) {
  ALLOT_ASSIGN(const std::string path, draft_path(piece.name));
  const std::string shown = drafts_.back().destination + piece.name.substr(drafts_.back().name.size());
  if (piece.kind == PieceKind::folder) {
    if (mkdir(path.c_str(), 0700) != 0) return system_failure(shown);
    const Result<posix::Descriptor> made = posix::open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (!made || fchmod(made->get(), (piece.mode & 0777) | 0700) != 0) return system_failure(shown);
    folders_.push_back(path);
    return {};
  }
  file_.reset(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file_ || fchmod(file_.get(), piece.mode & 0777) != 0) return system_failure(shown);
  file_name_ = piece.name;
  file_size_ = 0;
  return {};
}

Status PieceWriter::close_file() {
  if (!file_) return {};
  if (durability_ == posix::Durability::synced && fsync(file_.get()) != 0) return system_failure(file_name_);
  if (close(file_.release()) != 0) return system_failure(file_name_);
  return {};
}

Status PieceWriter::commit() {
  ALLOT_TRY(close_file());
  const bool synced = durability_ == posix::Durability::synced;
  std::vector<Move> moves;
  for (const Draft& draft : drafts_) ALLOT_TRY(plan_moves(draft.path, draft.destination, moves));
  for (const std::string& folder : folders_) {
    if (synced) ALLOT_TRY(posix::sync_folder(folder));
  }
  std::set<std::string> changed_folders;
  for (const Move& move : moves) ALLOT_TRY(move_into_place(move, changed_folders));
  discard();
  for (const std::string& folder : changed_folders) {
    // A user may write to a folder that they cannot open.
    if (synced) (void)posix::sync_folder(folder);
  }
  return {};
}

void PieceWriter::discard() {
  file_.reset();
  for (const Draft& draft : drafts_) (void)posix::remove_tree(draft.path);
  drafts_.clear();
  folders_.clear();
}

}  // namespace allot::transfer
