#include "tools/client/job_waiting.h"

#include <array>
#include <cstring>
#include <thread>

#include <fcntl.h>
#include <poll.h>

#include "schema/base/clock.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_state.h"
#include "tools/client/foreground.h"
#include "tools/client/job_listing.h"

namespace allot::tools {
namespace {

constexpr Millis kFirstLookAtJob{500};
constexpr Seconds kBetweenLooksAtJob{2};
constexpr Millis kBetweenReconnections{100};

JobSelector only_job(JobId job) {
  return {job.cluster, {{job.proc, 1, 1}}};
}

Result<classad::Ad> job_in_answer(const Answer& answer, JobId job) {
  ALLOT_ASSIGN(const JobList list, read_answer<JobList>(answer));
  ALLOT_ASSIGN(const std::vector<ListedJobs> rows, read_job_list(list));
  if (rows.empty()) return fail("job {} is no longer known", to_string(job));
  return rows.front().job(job.proc);
}

// Why the job is stuck, if it is.
std::optional<Error> look_at_job(JobId job, Until until) {
  Result<Client> client = Client::connect();
  const auto rows = client ? list_jobs(*client, {.filter = {{only_job(job)}}, .queued = true}) : client.error();
  if (!rows || rows->empty()) return std::nullopt;
  const classad::Ad& ad = *rows->front().ad;
  const auto status = static_cast<JobStatus>(ad.get_integer(attr::kJobStatus).value_or(0));
  const int64_t code = ad.get_integer(attr::kHoldReasonCode).value_or(0);
  // Someone asked for such a hold, and may release it.
  const bool may_go_on = until == Until::started && (code == kHeldByRequest || code == kHeldAtSubmission);
  if (status == JobStatus::held && !may_go_on) {
    return fail("the job was held: {}", printable(ad.get_string(attr::kHoldReason).value_or("")));
  }
  if (status == JobStatus::idle && until == Until::left_queue) return fail("the job was requeued");
  return std::nullopt;
}

// Each new connection asks again.
class PendingWait {
 public:
  PendingWait(Client& client, JobId job, Until until)
      : client_(client), call_(make_call(WaitForJobs{only_job(job), until == Until::started})) {
    asked_ = client_.send(call_).has_value();
  }

  std::optional<Answer> answer_within(Millis time, int interruption) {
    std::array<pollfd, 2> polled{{{asked_ ? client_.descriptor() : -1, POLLIN, 0}, {interruption, POLLIN, 0}}};
    poll(polled.data(), polled.size(), static_cast<int>((asked_ ? time : kBetweenReconnections).count()));
    if (polled[0].revents != 0) {
      if (Result<Answer> answer = client_.next_answer()) return *std::move(answer);
      asked_ = false;
    } else if (Result<Client> fresh = asked_ ? Error{} : Client::connect()) {
      client_ = *std::move(fresh);
      asked_ = client_.send(call_).has_value();
    }
    return std::nullopt;
  }

 private:
  Client& client_;
  Call call_;
  bool asked_ = false;
};

void hold_job_after_restart(const posix::Descriptor& connection, JobId job) {
  pollfd hangup{connection.get(), POLLRDHUP, 0};
  while (poll(&hangup, 1, -1) < 0) continue;
  while (true) {
    Result<Client> client = Client::connect();
    const Result<Answer> answer = client ? client->exchange(make_call(WaitForJobs{only_job(job)})) : client.error();
    if (answer && !(answer->refusal && answer->refusal->retry_may_help)) return;
    std::this_thread::sleep_for(kBetweenReconnections);
  }
}

}  // namespace

Result<classad::Ad> wait_for_job(Client& client, JobId job, Until until, const WaitOptions& options) {
  CaughtSignals signals{SIGINT, SIGTERM, SIGHUP};
  const BootTime began = read_clocks().boot;
  const BootTime give_up =
      options.patience ? began + std::max<Millis>(*options.patience, kFirstLookAtJob) : BootTime::max();
  BootTime next_look = began + kFirstLookAtJob;
  bool announced = false;
  PendingWait wait(client, job, until);
  for (BootTime now = began;; now = read_clocks().boot) {
    std::optional<Error> stuck;
    if (now >= give_up) {
      stuck = Error{fmt::format("job {} could not start in the time allowed", to_string(job)), true};
    } else if (now >= next_look) {
      next_look = now + kBetweenLooksAtJob;
      stuck = look_at_job(job, until);
      if (!stuck && options.on_waiting && !std::exchange(announced, true)) options.on_waiting();
    }
    if (stuck) {
      remove_own_job(job, stuck->message);
      return *stuck;
    }
    const std::optional<Answer> answer = wait.answer_within(std::min(next_look, give_up) - now, signals.descriptor());
    if (const std::optional<int> signal = signals.next()) {
      if (until == Until::started) remove_own_job(job, fmt::format("its command was ended: {}", strsignal(*signal)));
      die_of_signal(*signal);
    }
    if (answer) return job_in_answer(*answer, job);
  }
}

void remove_own_job(JobId job, const std::string& reason) {
  if (Result<Client> client = Client::connect()) {
    (void)client->exchange(
        make_call(ActOnJobs{.filter = {{only_job(job)}}, .action = JobAction::remove, .reason = reason}));
  }
}

void keep_job_wanted(const Client& client, JobId job) {
  sigset_t all;
  sigset_t earlier;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &earlier);
  std::thread(hold_job_after_restart, posix::Descriptor(fcntl(client.descriptor(), F_DUPFD_CLOEXEC, 0)), job).detach();
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
}

}  // namespace allot::tools
