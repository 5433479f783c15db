#include "schema/posix/files.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/posix/descriptor.h"

namespace allot::posix {
namespace {

Status fill_file(int file, std::string_view contents, unsigned mode, Durability durability) {
  ALLOT_TRY(write_all(file, contents));
  if (::fchmod(file, mode) != 0) return system_failure("cannot set its mode");
  if (durability == Durability::synced && ::fsync(file) != 0) return system_failure("cannot sync");
  return {};
}

Result<std::vector<std::string>> names_in(int parent, const std::string& path, int flags) {
  Descriptor opened(::openat(parent, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags));
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opened ? ::fdopendir(opened.get()) : nullptr, ::closedir);
  if (!folder) return system_failure(path);
  opened.release();
  std::vector<std::string> names;
  while (const dirent* entry = ::readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

// Works from a descriptor, so that a folder swapped for a link midway leads nowhere else. It keeps only that of the
// folder that it is in, so no depth exhausts the descriptors or the stack. What resists is passed over.
class TreeRemoval {
 public:
  // Returns the first failure.
  Status run(const std::string& path) {
    Status first = remove_or_enter(path);
    while (!levels_.empty()) {
      std::vector<std::string>& children = levels_.back().children;
      Status step;
      if (children.empty()) {
        step = leave_and_remove();
      } else {
        const std::string child = std::move(children.back());
        children.pop_back();
        step = remove_or_enter(child);
      }
      if (first && !step) first = levels_.empty() ? step.error() : located(path, step.error());
    }
    return first;
  }

 private:
  using Identity = std::pair<dev_t, ino_t>;
  struct Level {
    std::string name;
    Identity identity;
    std::vector<std::string> children;  // those still to be removed
  };

  static Identity identity_of(const Descriptor& folder) {
    struct stat status {};
    ::fstat(folder.get(), &status);
    return {status.st_dev, status.st_ino};
  }

  int here() const { return levels_.empty() ? AT_FDCWD : folder_.get(); }

  Status remove_or_enter(const std::string& name) {
    if (::unlinkat(here(), name.c_str(), 0) == 0 || errno == ENOENT) return {};
    if (errno != EISDIR) return system_failure(name);
    Descriptor folder(::openat(here(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!folder) return system_failure(name);
    // A job may leave folders that their owner cannot write.
    ::chmod(fmt::format("/proc/self/fd/{}", folder.get()).c_str(), 0700);
    ALLOT_ASSIGN(std::vector<std::string> children, names_in(folder.get(), ".", 0));
    levels_.push_back({name, identity_of(folder), std::move(children)});
    folder_ = std::move(folder);
    return {};
  }

  Status leave_and_remove() {
    const std::string name = std::move(levels_.back().name);
    levels_.pop_back();
    if (!levels_.empty()) {
      folder_ = Descriptor(::openat(folder_.get(), "..", O_PATH | O_DIRECTORY | O_CLOEXEC));
      if (identity_of(folder_) != levels_.back().identity) {
        levels_.clear();
        return fail("{} was moved while it was being removed", name);
      }
    }
    if (::unlinkat(here(), name.c_str(), AT_REMOVEDIR) != 0) return system_failure(name);
    return {};
  }

  std::vector<Level> levels_;
  Descriptor folder_;  // of the last level
};

}  // namespace

Result<std::string> read_file(const std::string& path, size_t max_bytes) {
  ALLOT_ASSIGN(const Descriptor file, open_file(path, O_RDONLY));
  auto contents = read_all(file.get(), max_bytes);
  if (!contents) return located(path, contents.error());
  return contents;
}

Status write_file_atomically(const std::string& path, std::string_view contents, unsigned mode, Durability durability) {
  std::string draft = path + ".new-XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return system_failure(path);
  Status written = fill_file(file.get(), contents, mode, durability);
  if (written && ::rename(draft.c_str(), path.c_str()) != 0) written = system_failure("cannot replace it");
  if (!written) {
    ::unlink(draft.c_str());
    return located(path, written.error());
  }
  if (durability == Durability::synced) return sync_folder(parent_folder(path));
  return {};
}

Status make_folders(const std::string& path, unsigned mode) {
  if (is_folder(path)) return {};
  if (const std::string parent = parent_folder(path); parent != path) ALLOT_TRY(make_folders(parent));
  if (::mkdir(path.c_str(), mode) != 0) {
    const Error error = system_failure(path);
    if (is_folder(path)) return {};
    return error;
  }
  if (::chmod(path.c_str(), mode) != 0) return system_failure(path);
  return {};
}

Status sync_folder(const std::string& path) {
  ALLOT_ASSIGN(const Descriptor folder, open_file(path, O_RDONLY | O_DIRECTORY));
  if (::fsync(folder.get()) != 0 && errno != EINVAL) return system_failure(path);
  return {};
}

Result<std::vector<std::string>> list_folder(const std::string& path) {
  return names_in(AT_FDCWD, path, 0);
}

Status remove_tree(const std::string& path) {
  return TreeRemoval().run(path);
}

bool exists(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0;
}

bool is_folder(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::string absolute_path(const std::string& path) {
  std::error_code failed;
  const std::filesystem::path whole = std::filesystem::absolute(path, failed);
  if (failed) return path;
  // ".." stays, because what it means depends on the links before it.
  std::filesystem::path tidy;
  for (const auto& part : whole) {
    if (part != "." && !part.empty()) tidy /= part;
  }
  return tidy.string();
}

std::string parent_folder(const std::string& path) {
  const size_t end = path.find_last_not_of('/');
  if (end == std::string::npos) return path.empty() ? "." : "/";
  const size_t slash = path.rfind('/', end);
  if (slash == std::string::npos) return ".";
  return slash == 0 ? "/" : path.substr(0, slash);
}

std::string program_folder() {
  std::error_code failed;
  return parent_folder(std::filesystem::read_symlink("/proc/self/exe", failed).string());
}

}  // namespace allot::posix
