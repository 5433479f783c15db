#include "tools/client/job_submission.h"

#include <algorithm>
#include <array>
#include <thread>

#include <sys/random.h>

#include "schema/base/clock.h"
#include "schema/jobs/job_attributes.h"
#include "schema/posix/frames.h"

namespace allot::tools {
namespace {

constexpr int kSubmissionTries = 4;
// Long enough for another head to take over.
constexpr Seconds kDoubtPatience{15};
constexpr Millis kDoubtPause{250};
constexpr std::string_view kMayBeQueued =
    "\nThe jobs may have been queued. Look with `allot q` before you submit them again.";

Result<std::string> fresh_idempotency_key() {
  std::array<uint64_t, 2> bits{};
  if (getrandom(bits.data(), sizeof bits, 0) != sizeof bits) return system_failure("cannot get random bytes");
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

// The call went unanswered, and only a daemon that has the queue can say what became of it.
Result<Answer> repeat_submission(Client& client, const Call& call, Result<Answer> answer) {
  const BootTime until = read_clocks().boot + kDoubtPatience;
  for (int unheard = 1; unheard < kSubmissionTries && client.reconnect(); unheard += answer ? 0 : 1) {
    answer = client.exchange(call);
    if (!answer && answer.error().cause == RefusalCause::queue_away && read_clocks().boot >= until) break;
    if (!answer) continue;
    if (!answer->refusal || !answer->refusal->retry_may_help) return answer;
    if (read_clocks().boot >= until) break;
    std::this_thread::sleep_for(kDoubtPause);
  }
  if (!answer) {
    const Error& why = answer.error();
    return Error{fmt::format("{}{}", why.message, kMayBeQueued), why.cause == RefusalCause::queue_away};
  }
  answer->refusal->message += kMayBeQueued;
  return answer;
}

// A submit daemon of release 0.1.0 would queue the job, and run it on any machines and GPUs.
Status check_daemon_reads_placement(Client& client, const Submit& request) {
  for (const attr::Name name : {attr::kContiguous, attr::kRequireGpus}) {
    const auto has_it = [&](const JobBlock& block) { return block.ad.contains(name); };
    if (!request.jobs.ad.contains(name) && std::ranges::none_of(request.jobs.blocks, has_it)) continue;
    // It has no jobs, so no limit counts it.
    const Submit trial{.test_only = true};
    ALLOT_ASSIGN(const Answer answer, client.exchange(make_call(trial)));
    if (const Result<Submitted> tried = read_answer<Submitted>(answer); tried && !tried->reads_placement)
      return fail("the submit daemon is of an older release, which cannot honour {}", name);
    break;
  }
  return {};
}

}  // namespace

ClusterJobs like_jobs(const classad::Ad& ad, const std::vector<ProcRange>& procs) {
  ClusterJobs jobs{.ad = ad.to_text()};
  for (const ProcRange& range : procs) jobs.blocks.push_back({.procs = range});
  return jobs;
}

Result<Answer> send_submission(Client& client, Submit request) {
  ALLOT_TRY(check_daemon_reads_placement(client, request));
  if (request.idempotency_key.empty()) {
    ALLOT_ASSIGN(request.idempotency_key, fresh_idempotency_key());
  }
  const Call call = make_call(request);
  if (call.body.size() + 64 > posix::kMaxFrameBytes) {
    return fail("these jobs take {} MiB to describe, and one submission holds at most {}; submit them in parts",
                (call.body.size() >> 20) + 1, posix::kMaxFrameBytes >> 20);
  }
  Result<Answer> answer = client.exchange(call);
  if (!answer && answer.error().cause == RefusalCause::queue_away) return answer;
  return answer ? std::move(answer) : repeat_submission(client, call, std::move(answer));
}

Result<Submitted> submit_jobs(Client& client, ClusterJobs jobs) {
  ALLOT_ASSIGN(const Answer answer, send_submission(client, {.jobs = std::move(jobs)}));
  Client::print_warnings(answer);
  return read_answer<Submitted>(answer);
}

}  // namespace allot::tools
