#include "startd_agent/shepherd/shepherd.h"

#include <csignal>
#include <filesystem>
#include <thread>

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/posix/frames.h"
#include "startd_agent/containment/cgroup_place.h"
#include "startd_agent/containment/process_tree.h"
#include "startd_agent/spool/claim_record.h"
#include "startd_agent/spool/lease_file.h"
#include "tests/unit/agent/temporary_folder.h"

namespace allot::agent {
namespace {

// A real shepherd with no cgroup, and this process as its agent.
class Tended {
 public:
  explicit Tended(const std::string& script) {
    order = {.claim = {.id = ClaimId{1}, .parts = {{.machine = "n1"}}},
             .launch = {.program = "sh", .arguments = {"-c", script}, .folder = folder.path()},
             .user = {.uid = geteuid(), .gid = getegid()},
             .kill_wait = Seconds{60},
             .hooks = {.timeout = Seconds{60}},
             .scratch_prefix = folder / "scratch-"};
    lease.set_deadline(BootTime::max());
  }
  Tended(const Tended&) = delete;
  ~Tended() { leave(); }

  void start() {
    order.began = read_clocks().boot;
    REQUIRE(record.begin(order));
    SpawnRequest request{1, posix::listen_unix(folder / "socket").value()};
    pid_ = fork();
    if (pid_ == 0) _exit(run_until_agent_leaves(std::move(request)));
    tell({Supervise{}});
  }
  void tell(const ToShepherd& message) {
    if (!link_) link_ = posix::connect_unix(folder / "socket").value();
    REQUIRE(posix::write_frame(link_.get(), wire::encode(message)));
  }
  void wait_for_file(const std::string& name) const {
    while (!posix::exists(folder / name)) std::this_thread::sleep_for(Millis{2});
  }
  RunEnded result() {
    while (true) {
      auto message = wire::decode<FromShepherd>(posix::read_frame(link_.get()).value()).value_or(FromShepherd{});
      if (auto* ended = std::get_if<RunEnded>(&message.body)) return *ended;
    }
  }
  Outcome outcome() { return result().ended.outcome; }
  void leave() {
    link_.reset();
    if (pid_ > 0) waitpid(std::exchange(pid_, 0), nullptr, 0);
  }
  void hang_up() { link_.reset(); }
  bool lives(const std::string& pid_file) const {
    const std::optional<ProcessFacts> facts = read_process(std::stoi(folder.read(pid_file)));
    return facts && !facts->zombie;
  }
  void wait_for_death(const std::string& pid_file) const {
    while (lives(pid_file)) std::this_thread::sleep_for(Millis{2});
  }
  RecordedClaim recorded() { return record.read().value().value_or(RecordedClaim{}); }
  int warden() const { return pid_; }

  testing::TemporaryFolder folder;
  LeaseFile lease = LeaseFile::open(folder / "lease").value();
  ClaimRecord record = ClaimRecord::open(folder / record_name(1)).value();
  Order order;

 private:
  // It takes whoever has called by the time it starts as its agent.
  int run_until_agent_leaves(SpawnRequest request) const {
    pollfd called{request.listener.get(), POLLIN, 0};
    poll(&called, 1, -1);
    return run_shepherd(folder.path(), std::move(request)) ? 0 : 1;
  }

  int pid_ = 0;
  posix::Descriptor link_;
};

TEST_CASE("a job's strays are gone when its end is reported") {
  Tended job(
      "(setsid sh -c 'trap \"\" TERM; echo $$ >p; mv p stray; sleep 600' &); until [ -e stray ]; do :; done; exit 3");
  job.start();
  const Outcome outcome = job.outcome();
  CHECK(outcome.cause == EndCause::exited);
  CHECK(outcome.exit_code == 3);
  CHECK(outcome.measured.usage_in.at("mem") > 0);
  CHECK(!job.lives("stray"));
}

TEST_CASE("a job dies with its shepherd, even what has left its session and lost its parent") {
  Tended job("(setsid sh -c 'echo $$ >p; mv p stray; exec sleep 600' &); echo $$ >q; mv q main; sleep 600");
  job.start();
  job.wait_for_file("stray");
  job.wait_for_file("main");
  kill(job.recorded().shepherd_pid, SIGKILL);
  job.leave();
  CHECK(!job.lives("stray"));
  CHECK(!job.lives("main"));
  CHECK(!job.recorded().ended);
}

TEST_CASE("with the warden dead too, the kernel kills the job's process group") {
  Tended job("sh -c 'echo $$ >p; mv p child; exec sleep 600' & wait");
  job.start();
  job.wait_for_file("child");
  kill(job.warden(), SIGKILL);
  job.leave();
  CHECK(job.lives("child"));
  kill(job.recorded().shepherd_pid, SIGKILL);
  job.wait_for_death("child");
}

TEST_CASE("a job that is killed is evicted if a shutdown turns out to be the cause") {
  Tended job("echo $$ >p; mv p main; exec sleep 600");
  job.start();
  job.wait_for_file("main");
  const int shepherd = job.recorded().shepherd_pid;
  const auto kill_job = [&](int number) {
    kill(std::stoi(job.folder.read("main")), number);
    while (!descendants_of(shepherd).empty()) std::this_thread::sleep_for(Millis{2});
  };
  EndCause expected = EndCause::evicted;
  SUBCASE("the shepherd is told next") {
    kill_job(SIGKILL);
    kill(shepherd, SIGTERM);
  }
  SUBCASE("the agent is told next, as a pilot is") {
    kill_job(SIGTERM);
    job.tell({StopClaim{.claim = ClaimId{1}, .cause = EndCause::evicted}});
  }
  SUBCASE("the agent went first, and the shepherd is told long after") {
    job.hang_up();
    kill_job(SIGKILL);
    std::this_thread::sleep_for(Millis{3500});
    kill(shepherd, SIGTERM);
    job.leave();
  }
  SUBCASE("nothing follows") {
    kill_job(SIGKILL);
    expected = EndCause::exited;
  }
  SUBCASE("its owner sent the signal") {
    job.tell({SignalClaim{.claim = ClaimId{1}, .signal = SIGKILL, .target = SignalTarget::everything}});
    job.wait_for_death("main");
    while (!descendants_of(shepherd).empty()) std::this_thread::sleep_for(Millis{2});
    kill(shepherd, SIGTERM);
    expected = EndCause::exited;
  }
  while (!job.recorded().ended) std::this_thread::sleep_for(Millis{2});
  CHECK(job.recorded().ended.value_or(RunEnded{}).ended.outcome.cause == expected);
}

TEST_CASE("a job that is evicted before its command has run has not started") {
  Tended job("touch ran");
  job.order.hooks.prolog = {"touch " + job.folder / "ready; sleep 600"};
  job.start();
  job.wait_for_file("ready");
  job.tell({StopClaim{.claim = ClaimId{1}, .cause = EndCause::evicted}});
  CHECK(job.outcome().cause == EndCause::never_started);
}

TEST_CASE("whose fault a failed launch is") {
  Tended job("true");
  job.order.launch.may_move = true;
  std::string fault;
  std::string suspect;
  EndCause cause = EndCause::never_started;
  SUBCASE("a missing folder may be the machine's") {
    job.order.launch.folder = "/absent";
    suspect = "n1";
  }
  SUBCASE("a name that is too long is the job's") {
    job.order.launch.output = std::string(5000, 'x');
    cause = EndCause::launch_failed;
  }
  SUBCASE("a scratch folder is the machine's") {
    job.order.scratch_prefix = "/dev/null/folder/job-";
    fault = "cannot make a scratch folder on n1: /dev/null/folder/job-1: Not a directory";
  }
  SUBCASE("a missing wrapper is the machine's") {
    job.order.hooks.wrapper = "/absent/wrapper --quiet";
    fault = "cannot run the job wrapper /absent/wrapper on n1: No such file or directory";
  }
  SUBCASE("a wrapper that the job's PATH lacks is not") {
    job.order.hooks.wrapper = "env";
    job.order.launch.environment = {"PATH=/absent"};
    suspect = "n1";
  }
  job.start();
  const RunEnded result = job.result();
  CHECK(result.ended.outcome.cause == cause);
  CHECK(result.ended.outcome.suspect == suspect);
  CHECK(result.fault == fault);
}

TEST_CASE("a scratch folder that was left behind costs the next job nothing, and is cleared") {
  Tended job("echo $ALLOT_SCRATCH_DIR >where; ls $ALLOT_SCRATCH_DIR >listed; touch $ALLOT_SCRATCH_DIR/left");
  std::string deep = job.folder / "scratch-1";
  for (int depth = 0; depth < 600; ++depth) deep += "/d";
  REQUIRE(posix::make_folders(deep));
  job.start();
  const RunEnded result = job.result();
  CHECK(result.fault == "");
  CHECK(result.ended.outcome.exit_code == 0);
  CHECK(job.folder.read("listed") == "");
  CHECK(!posix::exists(std::string(trim(job.folder.read("where")))));
  CHECK(!posix::exists(job.folder / "scratch-1"));
}

TEST_CASE("with no agent, the result is recorded") {
  Tended job("exit 4");
  job.start();
  job.leave();
  const RecordedClaim claim = job.record.read().value().value_or(RecordedClaim{});
  CHECK(claim.ended.value_or(RunEnded{}).ended.outcome.exit_code == 4);
}

TEST_CASE("the job is killed when the lease runs out") {
  Tended job("trap '' TERM; echo $$ >p; mv p ready; sleep 600");
  job.start();
  job.wait_for_file("ready");
  job.lease.set_deadline(read_clocks().boot + Millis{20});
  job.tell({LeaseShortened{}});
  CHECK(job.outcome().cause == EndCause::machine_lost);
  CHECK(!job.lives("ready"));
}

TEST_CASE("nothing starts once the lease has run out") {
  Tended job("touch ran");
  job.lease.set_deadline(read_clocks().boot);
  job.start();
  CHECK(job.outcome().cause == EndCause::never_started);
  CHECK(!posix::exists(job.folder / "ran"));
}

TEST_CASE("a stop sends the job's own signal, and kills it after the grace time") {
  Tended job("trap 'touch heard' USR1; touch ready; while :; do sleep 0.01; done 2>/dev/null");
  job.order.launch.kill_signal = SIGUSR1;
  job.start();
  job.wait_for_file("ready");
  job.tell({StopClaim{.claim = ClaimId{1}, .cause = EndCause::preempted}});
  job.wait_for_file("heard");
  job.tell({StopClaim{.claim = ClaimId{1}, .cause = EndCause::stopped, .grace = Seconds{0}}});
  const Outcome outcome = job.outcome();
  CHECK(outcome.cause == EndCause::preempted);
  CHECK(outcome.signal == SIGKILL);
}

TEST_CASE("a time limit that is lowered takes effect") {
  Tended job("sleep 600");
  job.start();
  job.tell({AmendClaim{.claim = ClaimId{1}, .time_limit = Seconds{0}}});
  CHECK(job.outcome().cause == EndCause::time_limit);
}

TEST_CASE("a launch that fails says what could not be done") {
  Tended job("true");
  std::pair<int, std::string> expected;
  SUBCASE("program") {
    job.order.launch.program = "absent";
    expected = {6, "cannot run absent on n1: No such file or directory"};
  }
  SUBCASE("output") {
    job.order.launch.output = "absent/out";
    expected = {7, "cannot open the output file absent/out on n1: No such file or directory"};
  }
  SUBCASE("folder") {
    job.order.launch.folder = "/dev/null";
    expected = {14, "cannot enter the folder /dev/null on n1: Not a directory"};
  }
  job.start();
  const Outcome outcome = job.outcome();
  CHECK(outcome.cause == EndCause::launch_failed);
  CHECK(outcome.hold_code == expected.first);
  CHECK(outcome.detail == expected.second);
}

TEST_CASE("a prolog that fails keeps the job from starting, and the epilog still runs") {
  Tended job("touch ran");
  job.order.hooks.prolog = {"echo no disk >&2; exit 2"};
  job.order.hooks.epilog = {"touch " + job.folder / "tidied"};
  job.start();
  const RunEnded result = job.result();
  CHECK(result.fault == "the prolog exited with 2: no disk");
  CHECK(result.ended.outcome.cause == EndCause::never_started);
  CHECK(!posix::exists(job.folder / "ran"));
  CHECK(posix::exists(job.folder / "tidied"));
}

TEST_CASE("a stop during the prolog is no fault of the machine's") {
  Tended job("touch ran");
  job.order.hooks.prolog = {"touch " + job.folder / "ready; sleep 600"};
  job.start();
  job.wait_for_file("ready");
  job.tell({StopClaim{.claim = ClaimId{1}, .cause = EndCause::stopped}});
  const RunEnded result = job.result();
  CHECK(result.fault.empty());
  CHECK(result.ended.outcome.cause == EndCause::stopped);
}

TEST_CASE("a cgroup hides the devices that a job was not given, and goes with its shepherd") {
  Tended job("head -c 1 /dev/zero >given; head -c 1 /dev/full >hidden 2>/dev/null");
  CgroupPlace& place = job.order.cgroups = find_cgroup_place();
  SUBCASE("the version that the agent would choose") {}
  SUBCASE("version 2") {
    const std::string membership = "\n" + posix::read_file("/proc/self/cgroup").value();
    place = own_cgroups(posix::read_file("/proc/self/mountinfo").value(),
                        membership.substr(std::min(membership.find("\n0::"), membership.size())));
  }
  const auto parent = place.parents.find(place.parents.contains(kUnified) ? kUnified : "devices");
  if (geteuid() != 0 || parent == place.parents.end() || access(parent->second.c_str(), W_OK) != 0) {
    MESSAGE("skipped: it needs root and a cgroup that it can write to");
    return;
  }
  place.prefix = fmt::format("allot-test-{}-", getpid());
  job.order.confinement.hidden_devices = {"/dev/full"};
  job.start();
  CHECK(job.result().fault == "");
  CHECK(job.folder.read("given").size() == 1);
  CHECK(job.folder.read("hidden").empty());
  job.leave();
  CHECK(!posix::exists(cgroup_folders(place, 1).front()));
}

TEST_CASE("a job that is killed with its cgroup, as when systemd stops their unit, is evicted") {
  Tended job("touch ready; exec sleep 600");
  CgroupPlace& place = job.order.cgroups = find_cgroup_place();
  if (place.parents.empty()) {
    MESSAGE("skipped: it needs a cgroup that it can write to");
    return;
  }
  place.prefix = fmt::format("allot-test-{}-", getpid());
  job.start();
  job.wait_for_file("ready");
  job.hang_up();
  while (kill_cgroup(place, 1)) std::this_thread::sleep_for(Millis{2});
  remove_cgroup(place, 1);
  job.leave();
  CHECK(job.recorded().ended.value_or(RunEnded{}).ended.outcome.cause == EndCause::evicted);
}

TEST_CASE("without a cgroup, memory is enforced by sampling") {
  Tended job("x=$(yes | head -c 8000000); sleep 600");
  job.order.confinement.memory_bytes = 4 << 20;
  job.start();
  CHECK(job.outcome().cause == EndCause::out_of_memory);
}

}  // namespace
}  // namespace allot::agent
