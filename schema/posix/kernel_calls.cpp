#include "schema/posix/kernel_calls.h"

#include <array>
#include <charconv>
#include <cstring>

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace allot::posix {
namespace {

// Older kernel headers lack these. They are the same on every architecture that has a cluster.
constexpr long kPidfdOpen = 434;
constexpr long kCloseRange = 436;
constexpr unsigned kCloseRangeOnExec = 4;

// For kernels before 5.11. Trying every number up to the limit of open files would take a fifth of a second.
void for_each_descriptor_from(int first, void (*act)(int)) {
  const Descriptor folder(::open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  alignas(dirent64) std::array<char, 4096> entries;
  for (long length = 0; (length = ::syscall(SYS_getdents64, folder.get(), entries.data(), entries.size())) > 0;) {
    for (long offset = 0; offset < length;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[offset]);
      int number = -1;
      std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), number);
      if (number >= first && number != folder.get()) act(number);
      offset += entry->d_reclen;
    }
  }
}

}  // namespace

void close_from(int first) {
  if (::syscall(kCloseRange, first, ~0U, 0) == 0) return;
  for_each_descriptor_from(first, [](int number) { ::close(number); });
}

void close_on_exec_from(int first) {
  if (::syscall(kCloseRange, first, ~0U, kCloseRangeOnExec) == 0) return;
  for_each_descriptor_from(first, [](int number) { ::fcntl(number, F_SETFD, FD_CLOEXEC); });
}

Descriptor open_process(int pid) {
  return Descriptor(static_cast<int>(::syscall(kPidfdOpen, pid, 0)));
}

}  // namespace allot::posix
