#include "schema/posix/kernel_calls.h"

#include <array>
#include <cerrno>

#include <doctest/doctest.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace allot {
namespace {

// From here on this process sees a kernel that lacks the calls of Linux 5.3 and later.
bool pretend_an_old_kernel() {
  constexpr unsigned kFirstNewCall = 434;
  std::array<sock_filter, 4> filter{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                     BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, kFirstNewCall, 0, 1),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{filter.size(), filter.data()};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

// More descriptors than one read of their folder lists.
bool only_the_upper_descriptors_are_touched() {
  constexpr int kMarked = 100;
  constexpr int kClosed = 400;
  for (int number = kMarked - 1; number < 700; ++number) ::dup2(STDERR_FILENO, number);
  posix::close_on_exec_from(kMarked);
  posix::close_from(kClosed);
  for (int number = kMarked - 1; number < 700; ++number) {
    if (::fcntl(number, F_GETFD) != (number >= kClosed ? -1 : number >= kMarked ? FD_CLOEXEC : 0)) return false;
  }
  return true;
}

TEST_CASE("descriptors are closed from a number up, also on a kernel without close_range") {
  for (const bool old : {false, true}) {
    CAPTURE(old);
    const pid_t child = ::fork();
    if (child == 0) ::_exit((!old || pretend_an_old_kernel()) && only_the_upper_descriptors_are_touched() ? 0 : 1);
    int status = -1;
    ::waitpid(child, &status, 0);
    CHECK(status == 0);
  }
}

}  // namespace
}  // namespace allot
