#include "startd_agent/shepherd/subprocess.h"

#include <algorithm>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "schema/posix/files.h"
#include "schema/posix/kernel_calls.h"

namespace allot::agent {

Result<Subprocess> Subprocess::start(const std::function<SubprocessResult()>& work) {
  posix::Descriptor file(memfd_create("report", MFD_CLOEXEC));
  const int pid = file ? fork() : -1;
  if (pid < 0) return system_failure("cannot make a process");
  if (pid > 0) return Subprocess(pid, std::move(file));
  close_all_but({file.get()});
  const SubprocessResult report = work();
  (void)posix::write_all(file.get(), static_cast<char>(report.error_number) + report.text);
  _exit(report.succeeded ? 0 : 1);
}

SubprocessResult Subprocess::report(int wait_status) const {
  lseek(report_.get(), 0, SEEK_SET);
  const Result<std::string> bytes = posix::read_all(report_.get(), posix::kMaxFileBytes);
  if (!WIFEXITED(wait_status) || !bytes || bytes->empty()) return {false, "its process was killed"};
  return {WEXITSTATUS(wait_status) == 0, bytes->substr(1), static_cast<unsigned char>(bytes->front())};
}

void close_all_but(const std::vector<int>& kept) {
  int last = STDERR_FILENO;
  for (const int number : kept) last = std::max(last, number);
  for (int number = STDERR_FILENO + 1; number < last; ++number) {
    if (std::find(kept.begin(), kept.end(), number) == kept.end()) close(number);
  }
  posix::close_from(last + 1);
}

}  // namespace allot::agent
