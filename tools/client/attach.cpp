#include "tools/client/attach.h"

#include <cstring>
#include <random>
#include <thread>

#include "schema/base/clock.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_state.h"
#include "schema/posix/process.h"
#include "schema/proto/queue_calls.h"
#include "tools/client/foreground.h"
#include "tools/client/job_waiting.h"
#include "tools/client/stream_pump.h"

namespace allot::tools {
namespace {

constexpr Millis kBetweenLocating{20};
constexpr Millis kBetweenCallsToAgent{100};
constexpr Seconds kAbsentAgentPatience{40 * 60};  // the default lease

struct EndStateCause {
  EndState state;
  EndCause cause;
};
constexpr EndStateCause kEndStateCauses[] = {
    {EndState::cancelled, EndCause::stopped},           {EndState::timeout, EndCause::time_limit},
    {EndState::out_of_memory, EndCause::out_of_memory}, {EndState::preempted, EndCause::preempted_for_good},
    {EndState::node_fail, EndCause::machine_lost},
};

// For a job that ended with no stream to say how.
Outcome recorded_outcome(const classad::Ad& ad) {
  Outcome outcome{.cause = EndCause::launch_failed,
                  .exit_code = static_cast<int>(ad.get_integer(attr::kExitCode).value_or(0)),
                  .signal = static_cast<int>(ad.get_integer(attr::kExitSignal).value_or(0)),
                  .detail = ad.get_string(attr::kEndReason).value_or("")};
  const std::optional<EndState> state = end_state_of(ad);
  if (state == EndState::completed || (state == EndState::failed && outcome.detail.empty()))
    outcome.cause = EndCause::exited;
  for (const EndStateCause& row : kEndStateCauses) {
    if (row.state == state) outcome.cause = row.cause;
  }
  if (outcome.cause == EndCause::stopped) {
    outcome.detail = "it was removed: " + ad.get_string(attr::kRemoveReason).value_or(outcome.detail);
  }
  return outcome;
}

// Where the job runs, or how it ended.
Result<std::variant<JobPlace, Outcome>> wait_for_place(Client& client, JobId job, const WaitOptions& options) {
  while (true) {
    ALLOT_ASSIGN(const classad::Ad ad, wait_for_job(client, job, Until::started, options));
    if (ad.get_integer(attr::kJobStatus) != static_cast<int>(JobStatus::running)) return recorded_outcome(ad);
    if (Result<JobPlace> place = locate_job(client, job)) return *std::move(place);
    std::this_thread::sleep_for(kBetweenLocating);
  }
}

Error ended_unused(JobId job, const Outcome& outcome) {
  return fail("job {} ended before it could be used{}{}", to_string(job), outcome.detail.empty() ? "" : ": ",
              printable(outcome.detail));
}

OpenStream stream_to_first_machine(const JobPlace& job) {
  return {.claim = job.claim.id,
          .machine = job.claim.parts.empty() ? "" : job.claim.parts.front().machine,
          .submitter = job.claim.submitter};
}

}  // namespace

Result<JobPlace> wait_for_allocation(Client& client, JobId job, const WaitOptions& options) {
  ALLOT_ASSIGN(auto found, wait_for_place(client, job, options));
  if (const auto* outcome = std::get_if<Outcome>(&found)) return ended_unused(job, *outcome);
  keep_job_wanted(client, job);
  return std::get<JobPlace>(std::move(found));
}

Result<std::optional<JobPlace>> wait_for_replacement(Client& client, const JobPlace& lost, bool known_to_be_ending) {
  const std::optional<JobPlace> none;
  while (true) {
    ALLOT_ASSIGN(const auto found, wait_for_place(client, lost.claim.job, {}));
    if (const auto* outcome = std::get_if<Outcome>(&found)) {
      if (outcome->cause == EndCause::launch_failed) return ended_unused(lost.claim.job, *outcome);
      return none;
    }
    // An attempt that never started gives its number to the next.
    const auto& place = std::get<JobPlace>(found);
    if (place.claim.id != lost.claim.id) return place.claim.attempt == lost.claim.attempt ? std::optional(place) : none;
    if (!known_to_be_ending) return none;
    std::this_thread::sleep_for(kBetweenLocating);
  }
}

Result<JobPlace> locate_job(Client& client, JobId job) {
  return client.call<JobPlace>(LocateJob{job});
}

Result<JobPlace> locate_job(JobId job) {
  const bool within_job = posix::environment_value("ALLOT_SCRATCH_DIR") && posix::environment_value("ALLOT_SOCKET");
  const BootTime give_up = read_clocks().boot + kAbsentAgentPatience;
  while (true) {
    Result<Client> client = Client::connect();
    Result<JobPlace> place = client ? locate_job(*client, job) : client.error();
    if (place || !within_job || (client && !place.error().retry_may_help) || read_clocks().boot >= give_up)
      return place;
    std::this_thread::sleep_for(kBetweenCallsToAgent);
  }
}

Status finish_allocation(Client& client, JobId job, int exit_code) {
  const ActOnJobs finish{
      .filter = {{{job.cluster, {{job.proc, 1, 1}}}}}, .action = JobAction::finish, .exit_code = exit_code};
  if (!client.call<Acted>(finish)) {
    ALLOT_TRY(client.reconnect());
    ALLOT_TRY(client.call<Acted>(finish));
  }
  ALLOT_TRY(wait_for_job(client, job, Until::left_queue));
  return {};
}

Result<Outcome> attach_to_job(Client& client, JobId job, bool terminal, const WaitOptions& options) {
  int interruption = 0;
  const PumpOptions pump{.terminal = terminal, .on_interrupt = [&](int signal) {
                           interruption = signal;
                           remove_own_job(job, fmt::format("its command was ended: {}", strsignal(signal)));
                         }};
  while (true) {
    ALLOT_ASSIGN(const auto found, wait_for_place(client, job, options));
    if (const auto* outcome = std::get_if<Outcome>(&found)) return *outcome;
    keep_job_wanted(client, job);
    Result<Outcome> outcome = pump_streams(stream_to_first_machine(std::get<JobPlace>(found)), pump);
    if (interruption == 0 && (!outcome || outcome->cause == EndCause::never_started)) {
      std::this_thread::sleep_for(kBetweenLocating);
      continue;
    }
    const Result<classad::Ad> ad = wait_for_job(client, job, Until::left_queue);
    if (interruption != 0) die_of_signal(interruption);
    if (outcome->cause == EndCause::stopped) outcome->detail = ad ? recorded_outcome(*ad).detail : ad.error().message;
    return outcome;
  }
}

Result<Outcome> run_step(const JobPlace& job, StepLaunch step) {
  std::random_device random;
  const PumpOptions pump{.terminal = step.terminal.has_value(),
                         .reads_input = step.input.empty() || iequals(step.input, "all") || parse_integer(step.input)};
  if (step.terminal) step.terminal = own_terminal_size();
  OpenStream stream = stream_to_first_machine(job);
  stream.key = fmt::format("{:08x}{:08x}", random(), random());
  stream.step = std::move(step);
  return pump_streams(stream, pump);
}

int shell_status(const Outcome& outcome) {
  if (outcome.signal != 0) return 128 + outcome.signal;
  if (outcome.exit_code != 0 || outcome.cause == EndCause::exited) return outcome.exit_code;
  return 1;
}

}  // namespace allot::tools
