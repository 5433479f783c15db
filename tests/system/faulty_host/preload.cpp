// Loaded with LD_PRELOAD, it gives programs the faults that files in the folder $FAULTS describe:
//   clock-step       the seconds that are added to the time of day
//   hung-groups-of-U looking up the groups of the user U hangs while it exists
//   on-nfs           a folder that, with all beneath it, seems to be on NFS
// An allocator may read the clock, so nothing here allocates.
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

struct Fault {
  explicit Fault(const char* name, const char* suffix = "") {
    const char* folder = std::getenv("FAULTS");
    char path[PATH_MAX];
    if (folder == nullptr || std::snprintf(path, sizeof path, "%s/%s%s", folder, name, suffix) < 0) return;
    const int file = ::open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    present = ::read(file, line, sizeof line - 1) >= 0;
    line[std::strcspn(line, "\n")] = '\0';
    ::close(file);
  }

  bool present = false;
  char line[PATH_MAX] = {};
};

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const long step = clock == CLOCK_REALTIME ? std::strtol(Fault("clock-step").line, nullptr, 10) : 0;
  if (::syscall(SYS_clock_gettime, clock, time) != 0) return -1;
  time->tv_sec += step;
  return 0;
}

int getgrouplist(const char* user, gid_t group, gid_t* groups, int* count) {
  while (Fault("hung-groups-of-", user).present) ::usleep(20'000);
  return reinterpret_cast<decltype(&getgrouplist)>(::dlsym(RTLD_NEXT, "getgrouplist"))(user, group, groups, count);
}

int statfs(const char* path, struct statfs* status) noexcept {
  constexpr int kNfsMagic = 0x6969;
  const Fault nfs("on-nfs");
  if (::syscall(SYS_statfs, path, status) != 0) return -1;
  if (nfs.present && std::strncmp(path, nfs.line, std::strlen(nfs.line)) == 0) status->f_type = kNfsMagic;
  return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
