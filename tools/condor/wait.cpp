// condor_wait.
#include <algorithm>
#include <array>
#include <cstdio>

#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/posix/descriptor.h"
#include "tools/condor/commands.h"
#include "tools/condor/job_cells.h"
#include "tools/condor/log_follower.h"

namespace allot::tools::condor {
namespace {

// A write from another machine raises no event here, so the log is also read this often.
constexpr Millis kLogRereadInterval{250};
// The log of a submission may appear a moment after its tool has returned.
constexpr Seconds kLogAppearsWithin{2};

Result<posix::Descriptor> open_event_log(const std::string& path) {
  const BootTime deadline = read_clocks().boot + kLogAppearsWithin;
  while (access(path.c_str(), F_OK) != 0 && read_clocks().boot < deadline) poll(nullptr, 0, 20);
  return posix::open_file(path, O_RDONLY);
}

Result<int> run_wait(const Arguments& arguments) {
  const std::vector<std::string>& operands = arguments.operands;
  if (operands.empty() || operands.size() > 2) return fail("give the event log, and at most one job or cluster");
  const std::optional<JobName> only = operands.size() > 1 ? parse_job_name(operands[1]) : std::nullopt;
  if (operands.size() > 1 && !only) return fail("'{}' is not a job, such as 12 or 12.3", printable(operands[1]));
  ALLOT_ASSIGN(const std::optional<int64_t> patience, count_option(arguments, "wait"));
  ALLOT_ASSIGN(const std::optional<int64_t> enough, count_option(arguments, "num"));
  ALLOT_ASSIGN(const posix::Descriptor log, open_event_log(operands[0]));
  const posix::Descriptor changes(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  inotify_add_watch(changes.get(), operands[0].c_str(), IN_MODIFY);

  LogFollower follower(only);
  const BootTime start = read_clocks().boot;
  std::array<char, 65536> buffer{};
  while (true) {
    const ssize_t length = read(log.get(), buffer.data(), buffer.size());
    if (length < 0) return system_failure(operands[0]);
    if (length > 0) {
      const std::string_view bytes(buffer.data(), length);
      const std::string news = follower.feed(bytes);
      fmt::print("{}{}", arguments.has("echo") ? bytes : "", arguments.has("status") ? news : "");
      std::fflush(stdout);
      continue;
    }
    if (follower.all_ended() || (enough && follower.ended() >= *enough)) {
      fmt::print("{}\n", follower.all_ended() ? "All jobs done." : "Specified number of jobs done.");
      return 0;
    }
    const auto waited = std::chrono::floor<Seconds>(read_clocks().boot - start);
    if (patience && waited.count() >= *patience) {
      fmt::print("Time expired.\n");
      return 1;
    }
    if (!follower.has_seen_jobs() && !patience && waited >= kLogAppearsWithin)
      return fail("{} has no events of {}", operands[0], only ? "job " + operands[1] : "any job");
    pollfd watched{changes.get(), POLLIN, 0};
    poll(&watched, 1, static_cast<int>(kLogRereadInterval.count()));
    while (read(changes.get(), buffer.data(), buffer.size()) > 0) {
    }
  }
}

}  // namespace

Command wait_command() {
  return {
      .name = "condor_wait",
      .borrowed = true,
      .summary = "Wait until the jobs of an event log have ended",
      .usage = "[options] LOG [CLUSTER | CLUSTER.PROC]",
      .syntax = Syntax::condor,
      .options = {{"wait", 0, Takes::value, "SECONDS", "give up after this long, and exit 1"},
                  {"num", 0, Takes::value, "N", "return once N jobs have ended"},
                  {"status", 0, Takes::nothing, "", "print each job's changes of state"},
                  {"echo", 0, Takes::nothing, "", "print the log as it grows"}},
      .notes = "LOG is the file that `log =` names. It exits 0 however the jobs ended.",
      .examples = "condor_wait job.log\ncondor_wait -wait 600 job.log 12.3",
      .run = run_wait,
  };
}

}  // namespace allot::tools::condor
