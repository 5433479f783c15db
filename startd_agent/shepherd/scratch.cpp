#include "startd_agent/shepherd/scratch.h"

#include <array>
#include <cerrno>

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "schema/posix/files.h"
#include "startd_agent/spool/claim_record.h"

namespace allot::agent {
namespace {

bool hand_over(const posix::Descriptor& file, const JobUser& user) {
  return user.uid == geteuid() || fchown(file.get(), user.uid, user.gid) == 0;
}

}  // namespace

Status Scratch::prepare(const Order& order) {
  std::string wanted = order.scratch_prefix + std::to_string(number_);
  // The disk may have turned read-only since the last job.
  if (!folder_ || wanted != usual_path_ || owner_ != order.user.uid || access(path_.c_str(), W_OK) != 0) {
    last_folder_ = std::move(folder_);
    discard();
    path_ = usual_path_ = std::move(wanted);
    ALLOT_TRY(make_folder(order));
  }
  return order.part == 0 && !order.launch.script.empty() ? write_script(order) : Status{};
}

Status Scratch::make_folder(const Order& order) {
  const JobUser& user = order.user;
  if (mkdir(path_.c_str(), 0700) != 0) {
    if (errno == EEXIST) {
      leftovers_.push_back(std::exchange(path_, spare_scratch_path(order, number_)));
    } else if (errno == ENOENT) {
      ALLOT_TRY(posix::make_folders(posix::parent_folder(path_)));
    }
    if (mkdir(path_.c_str(), 0700) != 0) return system_failure(path_);
  }
  ALLOT_ASSIGN(posix::Descriptor folder, posix::open_file(path_, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  if (!hand_over(folder, user)) return system_failure(path_);
  folder_ = std::move(folder);
  owner_ = user.uid;
  return {};
}

Status Scratch::write_script(const Order& order) {
  const std::string path = script_path();
  unlink(path.c_str());
  ALLOT_ASSIGN(const posix::Descriptor file, posix::open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0700));
  has_script_ = true;
  if (Status written = posix::write_all(file.get(), order.launch.script); !written) {
    return located(path, written.error());
  }
  if (!hand_over(file, order.user)) return system_failure(path);
  return {};
}

std::string Scratch::script_path() const {
  return path_ + std::string(kScriptSuffix);
}

std::vector<std::string> Scratch::clean_up() {
  let_go_of_last();
  if (std::exchange(has_script_, false)) unlink(script_path().c_str());
  if (folder_ && (path_ != usual_path_ || !is_untouched())) {
    folder_.reset();
    leftovers_.push_back(std::exchange(path_, {}));
  }
  return std::exchange(leftovers_, {});
}

bool Scratch::is_untouched() const {
  struct stat status {};
  if (!folder_ || fstat(folder_.get(), &status) != 0 || (status.st_mode & 07777) != 0700) return false;
  alignas(dirent64) std::array<char, 1024> entries;
  lseek(folder_.get(), 0, SEEK_SET);
  const ssize_t length = syscall(SYS_getdents64, folder_.get(), entries.data(), entries.size());
  int count = 0;
  for (ssize_t offset = 0; offset < length; ++count) offset += reinterpret_cast<dirent64*>(&entries[offset])->d_reclen;
  return count == 2;  // "." and ".."
}

void Scratch::discard() {
  folder_.reset();
  if (!path_.empty()) rmdir(path_.c_str());
  path_.clear();
}

}  // namespace allot::agent
