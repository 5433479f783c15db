#include "startd_agent/shepherd/shepherd.h"

#include <array>
#include <csignal>
#include <list>

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/wire/answer.h"
#include "startd_agent/shepherd/run.h"
#include "startd_agent/shepherd/warden.h"

namespace allot::agent {
namespace {

class Shepherd {
 public:
  Shepherd(SpawnRequest request, ClaimRecord record, LeaseFile lease, posix::Descriptor signals,
           posix::Descriptor timer)
      : listener_(std::move(request.listener)),
        signals_(std::move(signals)),
        timer_(std::move(timer)),
        record_(std::move(record)),
        lease_(std::move(lease)),
        cgroup_(request.number),
        scratch_(request.number) {}

  void run() {
    accept_callers();
    while (run_ || agent_.is_open() || !callers_.empty() || holds_only_copy_of_result()) {
      wait();
      const Now now = read_clocks();
      if (polls_.ready(signals_)) take_signals(now);
      if (polls_.ready(listener_)) accept_callers();
      hear_callers(now);
      agent_.serve(polls_);
      while (const std::optional<std::string> frame = agent_.next_frame()) obey(*frame, now);
      if (run_) tend_run(now);
    }
  }

 private:
  void wait() {
    polls_.clear();
    for (const posix::Descriptor* own : {&listener_, &signals_, &timer_}) polls_.add(*own, POLLIN);
    agent_.watch(polls_);
    for (const Link& caller : callers_) caller.watch(polls_);
    if (run_) run_->watch(polls_);
    // Waking too early is harmless, so most jobs leave the timer as the last one set it.
    if (polls_.deadline() < alarm_) set_alarm(polls_.deadline());
    polls_.wait();
    if (uint64_t count = 0; polls_.ready(timer_) && read(timer_.get(), &count, sizeof(count)) > 0) {
      alarm_ = BootTime::max();
    }
  }

  void set_alarm(BootTime time) {
    alarm_ = time;
    const int64_t ms = std::max<int64_t>(time.time_since_epoch().count(), 1);
    const itimerspec setting{.it_value = {ms / 1000, ms % 1000 * 1'000'000}};
    timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
  }

  void take_signals(Now now) {
    std::array<signalfd_siginfo, 2> taken{};
    if (read(signals_.get(), taken.data(), sizeof(taken)) <= 0 || !run_) return;
    for (const signalfd_siginfo& signal : taken) {
      if (signal.ssi_signo == SIGCHLD) run_->reap(now);
      if (signal.ssi_signo == SIGTERM) {
        run_->stop({.cause = EndCause::evicted, .detail = "its shepherd was told to stop"}, now);
      }
    }
  }

  void accept_callers() {
    while (posix::Descriptor socket{accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)}) {
      callers_.emplace_back(std::move(socket));
    }
  }

  // Only the agent's user can enter the spool, so a caller is the agent, a tool that it has let through, or pam_allot.
  void hear_callers(Now now) {
    callers_.remove_if([&](Link& caller) {
      caller.serve(polls_);
      const std::optional<std::string> frame = caller.next_frame();
      if (!frame) return !caller.is_open();
      ToShepherd opening = wire::decode<ToShepherd>(*frame).value_or(ToShepherd{});
      if (std::holds_alternative<Supervise>(opening.body)) {
        agent_ = std::move(caller);
        take_up_record(now);
      } else if (auto* stream = std::get_if<OpenStream>(&opening.body); stream && is_running(stream->claim)) {
        run_->open_stream(std::move(*stream), std::move(caller), now);
      } else if (const auto* adopt = std::get_if<Adopt>(&opening.body); adopt && is_running(adopt->claim)) {
        const Result<Adopted> adopted = run_->adopt(adopt->process);
        caller.send(wire::encode(adopted ? make_answer(*adopted) : refuse(adopted.error())));
      } else {
        caller.send(wire::encode(refuse({"the job is not running there", true})));
      }
      return true;
    });
  }

  void obey(std::string_view frame, Now now) {
    const ToShepherd message = wire::decode<ToShepherd>(frame).value_or(ToShepherd{});
    if (std::holds_alternative<RunRecord>(message.body)) take_up_record(now);
    if (const auto* sample = std::get_if<GpuSample>(&message.body); sample && run_) run_->on_gpu_sample(*sample);
    if (const auto* stop = std::get_if<StopClaim>(&message.body); stop && is_running(stop->claim)) {
      run_->stop(*stop, now);
    }
    if (const auto* signal = std::get_if<SignalClaim>(&message.body); signal && is_running(signal->claim)) {
      run_->signal(signal->signal, signal->target, signal->step);
    }
    if (const auto* amend = std::get_if<AmendClaim>(&message.body); amend && is_running(amend->claim)) {
      agent_.send(wire::encode(FromShepherd{ClaimRecorded{amend->claim, run_->amend(*amend)}}));
    }
  }

  bool is_running(ClaimId claim) const { return run_ && run_->claim() == claim; }

  std::optional<RecordedClaim> recorded_claim() {
    Result<std::optional<RecordedClaim>> recorded = record_.read();
    return recorded ? *std::move(recorded) : std::nullopt;
  }

  void take_up_record(Now now) {
    if (run_) return;
    std::optional<RecordedClaim> recorded = recorded_claim();
    if (!recorded) return;
    if (unrecorded_ && unrecorded_->ended.claim == recorded->order.claim.id) recorded->ended = unrecorded_;
    if (recorded->ended) return agent_.send(wire::encode(FromShepherd{*std::move(recorded->ended)}));
    unrecorded_.reset();
    run_ = std::make_unique<Run>(std::move(recorded->order), ShepherdState{record_, lease_, cgroup_, scratch_}, now);
  }

  void tend_run(Now now) {
    run_->serve(polls_, agent_.is_open(), now);
    if (std::optional<RunEnded> result = run_->take_result()) {
      if (!record_.append({*result})) unrecorded_ = result;
      agent_.send(wire::encode(FromShepherd{*std::move(result)}));
      run_.reset();
    } else if (std::optional<ClaimProgress> progress = run_->take_progress(now); progress && agent_.is_idle()) {
      agent_.send(wire::encode(FromShepherd{*std::move(progress)}));
    }
  }

  // The disk was full, and the claim is not yet settled.
  bool holds_only_copy_of_result() {
    if (!unrecorded_) return false;
    const ClaimId claim = unrecorded_->ended.claim;
    const std::optional<RecordedClaim> recorded = recorded_claim();
    return recorded && recorded->order.claim.id == claim;
  }

  posix::Descriptor listener_, signals_, timer_;
  ClaimRecord record_;
  LeaseFile lease_;
  JobCgroup cgroup_;
  Scratch scratch_;
  PollSet polls_;
  BootTime alarm_ = BootTime::max();
  Link agent_;
  std::list<Link> callers_;  // those that have not yet said what they want
  std::unique_ptr<Run> run_;
  std::optional<RunEnded> unrecorded_;
};

Status become_subreaper() {
  setsid();
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) return system_failure("cannot become a subreaper");
  return {};
}

Status tend_jobs(const std::string& spool, SpawnRequest request, ClaimRecord record) {
  ALLOT_TRY(become_subreaper());
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigaddset(&signals, SIGTERM);
  posix::Descriptor signal_file(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  posix::Descriptor timer(timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK | TFD_CLOEXEC));
  if (!signal_file || !timer) return system_failure("cannot start a shepherd");
  ALLOT_TRY(posix::set_nonblocking(request.listener.get()));
  ALLOT_ASSIGN(LeaseFile lease, LeaseFile::open(fmt::format("{}/{}", spool, kLeaseFileName)));
  Shepherd(std::move(request), std::move(record), std::move(lease), std::move(signal_file), std::move(timer)).run();
  // A child that is still removing a scratch folder would be killed by the warden.
  while (wait(nullptr) > 0) continue;
  return {};
}

}  // namespace

Status run_shepherd(const std::string& spool, SpawnRequest request) {
  // Blocked rather than ignored, so that a job's process need only unblock them.
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  for (const int number : {SIGCHLD, SIGPIPE}) ::signal(number, SIG_DFL);
  ALLOT_TRY(become_subreaper());
  ALLOT_ASSIGN(ClaimRecord record, ClaimRecord::open(spool + "/" + record_name(request.number)));
  const int pid = fork();
  if (pid < 0) return system_failure("cannot start a shepherd");
  if (pid == 0) return tend_jobs(spool, std::move(request), std::move(record));
  // The listener stays open meanwhile, so the agent does not take the job for dead while any of it is left.
  outlive_shepherd(pid, record, request.number);
  return {};
}

}  // namespace allot::agent
