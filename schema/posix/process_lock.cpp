#include "schema/posix/process_lock.h"

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include <fcntl.h>
#include <unistd.h>

#include "schema/base/text.h"
#include "schema/posix/files.h"

namespace allot::posix {
namespace {

struct flock whole_file() {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET};
}

}  // namespace

Result<std::optional<Descriptor>> try_lock(const std::string& path) {
  ALLOT_ASSIGN(Descriptor file, open_file(path, O_RDWR | O_CREAT));
  const struct flock lock = whole_file();
  if (::fcntl(file.get(), F_SETLK, &lock) == 0) return std::optional(std::move(file));
  if (errno == EAGAIN || errno == EACCES) return std::optional<Descriptor>();
  return system_failure("cannot lock " + path);
}

Result<Descriptor> wait_for_lock(const std::string& path) {
  ALLOT_ASSIGN(Descriptor file, open_file(path, O_RDWR | O_CREAT));
  const struct flock lock = whole_file();
  if (TEMP_FAILURE_RETRY(::fcntl(file.get(), F_SETLKW, &lock)) != 0) return system_failure("cannot lock " + path);
  return file;
}

Result<std::optional<int>> lock_holder(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno == ENOENT) return std::optional<int>();
  struct flock lock = whole_file();
  if (!file || ::fcntl(file.get(), F_GETLK, &lock) != 0) return system_failure(path);
  return lock.l_type == F_UNLCK ? std::optional<int>() : std::optional<int>(lock.l_pid > 0 ? lock.l_pid : 0);
}

bool is_dying(int pid) {
  const auto status = read_file(fmt::format("/proc/{}/status", pid));
  if (!status) return ::kill(pid, 0) != 0 && errno == ESRCH;
  for (const std::string& line : split_list(*status, "\n")) {
    const size_t colon = line.find(':');
    const std::string key = line.substr(0, colon);
    const std::string value(trim(std::string_view(line).substr(colon + 1)));
    if (key == "State" && (value.starts_with('Z') || value.starts_with('X'))) return true;
    const bool lists_pending = key == "SigPnd" || key == "ShdPnd";
    if (lists_pending && (std::strtoull(value.c_str(), nullptr, 16) >> (SIGKILL - 1) & 1) != 0) return true;
  }
  return false;
}

}  // namespace allot::posix
