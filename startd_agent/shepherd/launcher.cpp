#include "startd_agent/shepherd/launcher.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/jobs/job_state.h"
#include "schema/posix/frames.h"
#include "schema/posix/process.h"
#include "schema/posix/resource_limits.h"
#include "startd_agent/shepherd/subprocess.h"
#include "startd_agent/shepherd/tasks/labelled_files.h"
#include "startd_agent/shepherd/tasks/task_hooks.h"

namespace allot::agent {
namespace {

enum class Stage { none, confinement, user, folder, input, output, error, wrapper, lease, program };

struct Mishap {
  Stage stage = Stage::none;
  int number = 0;
};

std::vector<std::string> paths_for(const std::string& program, const Variables& variables) {
  if (program.find('/') != std::string::npos) return {program};
  std::vector<std::string> paths;
  const std::string search(variables.get("PATH").value_or(""));
  for (const std::string_view folder : split_exact(search, ':')) {
    paths.push_back(std::string(folder.empty() ? "." : folder) + "/" + program);
  }
  return paths;
}

// Empty unless the wrapper starts with a plain name or path, which the shell would take as it is.
std::string wrapper_program(const std::string& wrapper) {
  std::string word = wrapper.substr(0, wrapper.find_first_of(" \t"));
  const bool plain = !word.starts_with('-') && word == posix::shell_quoted(word);
  return plain ? word : "";
}

// The shell would exit with 127, as if the job had failed. False sets errno.
bool finds_wrapper(const std::string& wrapper, const Variables& variables) {
  const std::string program = wrapper_program(wrapper);
  // With no PATH, the shell has its own.
  if (program.empty() || (program.find('/') == std::string::npos && !variables.get("PATH"))) return true;
  const std::vector<std::string> paths = paths_for(program, variables);
  return std::ranges::any_of(paths, [](const std::string& path) { return access(path.c_str(), X_OK) == 0; });
}

// In a line of several commands, exec would end it at the first, and the job would never run.
std::string wrapper_script(const std::string& wrapper) {
  return (wrapper.find_first_of(";&|") == std::string::npos ? "exec " : "") + wrapper + " \"$@\"";
}

class ExecImage {
 public:
  ExecImage(ProcessPlan& plan, const std::string& wrapper, bool search_folder) : words_(plan.words) {
    // dash drops variables whose names it cannot use, as exported functions' are. With -p, bash reads no file of the
    // user's and defines none of their functions, and passes all on.
    if (!wrapper.empty()) words_.insert(words_.begin(), {"/bin/bash", "-p", "-c", wrapper_script(wrapper), "wrapper"});
    paths_ = paths_for(words_[0], plan.variables);
    if (search_folder && words_[0].find('/') == std::string::npos) paths_.push_back("./" + words_[0]);
    entries_ = plan.variables.take();
    arguments_.push_back(shell_.data());
    for (std::string& word : words_) arguments_.push_back(word.data());
    arguments_.push_back(nullptr);
    for (std::string& entry : entries_) environment_.push_back(entry.data());
    environment_.push_back(nullptr);
  }
  ExecImage(const ExecImage&) = delete;

  // Returns only if it fails, with the error that tells most.
  int run() {
    int cause = ENOENT;
    for (std::string& path : paths_) {
      execve(path.c_str(), &arguments_[1], environment_.data());
      if (errno == ENOEXEC && is_text(path)) {
        arguments_[1] = path.data();
        execve(shell_.c_str(), arguments_.data(), environment_.data());
      }
      if (errno != ENOENT && errno != ENOTDIR && (errno != EACCES || paths_.size() == 1 || exists(path))) cause = errno;
    }
    return cause;
  }

 private:
  static bool exists(const std::string& path) {
    const int saved = errno;
    const bool found = access(path.c_str(), F_OK) == 0;
    errno = saved;
    return found;
  }

  // A shell runs a script that has no #! line, but it must not be given another machine's binary.
  static bool is_text(const std::string& path) {
    std::array<char, 128> head;
    const posix::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    const ssize_t count = read(file.get(), head.data(), head.size());
    errno = ENOEXEC;
    return count >= 0 && std::memchr(head.data(), 0, count) == nullptr;
  }

  std::string shell_ = "/bin/sh";
  std::vector<std::string> words_, paths_, entries_;
  std::vector<char*> arguments_, environment_;
};

void make_parent_folders(const std::string& path) {
  std::array<char, PATH_MAX> prefix{};
  for (size_t i = 0; i < std::min(path.size(), prefix.size() - 1); ++i) {
    if (path[i] == '/' && i > 0) mkdir(prefix.data(), 0777);
    prefix[i] = path[i];
  }
}

// Opening does not wait for the other end of a FIFO, which might never come.
bool open_stream_file(const ProcessPlan& plan, int target) {
  const StreamPlan& stream = plan.streams[target];
  const int flags = target == 0 ? O_RDONLY : O_WRONLY | O_CREAT | O_APPEND | (stream.truncate ? O_TRUNC : 0);
  const auto attempt = [&] { return open(stream.path.c_str(), flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666); };
  int file = attempt();
  if (file < 0 && errno == ENOENT && target != 0 && plan.make_folders) {
    make_parent_folders(stream.path);
    file = attempt();
  }
  return file >= 0 && fcntl(file, F_SETFL, flags) == 0 && dup2(file, target) >= 0;
}

// The shepherd's own standard streams are /dev/null. Descriptors come first, so that a task can report on the rest.
Stage connect_streams(const ProcessPlan& plan) {
  for (const int target : {0, 1, 2}) {
    const posix::Descriptor& given = plan.streams[plan.terminal ? 0 : target].descriptor;
    if (given && dup2(given.get(), target) < 0) return Stage::confinement;
  }
  if (plan.terminal && ioctl(0, TIOCSCTTY, 0) != 0) return Stage::confinement;
  // From here on it may hang, and must keep nobody else's pipe open.
  close_all_but({plan.wait_for, plan.holds, plan.pmi.get()});
  if (chdir(plan.folder.empty() ? "/" : plan.folder.c_str()) != 0) return Stage::folder;
  if (char ignored = 0; plan.wait_for >= 0 && read(plan.wait_for, &ignored, 1) < 0) return Stage::confinement;
  const auto& [input, output, error] = plan.streams;
  if (!output.path.empty() && !open_stream_file(plan, 1)) return Stage::output;
  if (!error.path.empty() && !(error.path == output.path ? dup2(1, 2) >= 0 : open_stream_file(plan, 2))) {
    return Stage::error;
  }
  return !input.path.empty() && !open_stream_file(plan, 0) ? Stage::input : Stage::none;
}

void pin_to(const std::vector<int>& cpus) {
  if (cpus.empty()) return;
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  // This fails only if they have all been taken from the agent since it started.
  sched_setaffinity(0, sizeof(set), &set);
}

Status join_pmi_server(ProcessPlan& plan) {
  if (!plan.pmi) return {};
  const Result<std::string> frame = posix::read_frame(plan.pmi.get());
  const PmiWelcome welcome =
      (frame ? wire::decode<PmiWelcome>(*frame) : std::nullopt).value_or(PmiWelcome{.failure = "it ended at once"});
  if (!welcome.failure.empty()) return fail("the step's PMI server did not start: {}", welcome.failure);
  for (const std::string_view entry : welcome.variables) {
    const size_t equals = entry.find('=');
    plan.variables.set(entry.substr(0, equals), entry.substr(equals + 1));
  }
  plan.variables.set("PMI_FD", plan.pmi.get());
  fcntl(plan.pmi.get(), F_SETFD, 0);
  return {};
}

// Runs in the child.
struct Newborn {
  const Order& order;
  const JobCgroup& cgroup;
  const LeaseFile& lease;
  ProcessPlan& plan;

  Mishap join_job() const {
    if (setsid() < 0 || !cgroup.enter()) return {Stage::confinement, errno};
    pin_to(plan.cpus.empty() ? order.confinement.pinned_cpus : plan.cpus);
    if (!become_job_user(order.user)) return {Stage::user, errno};
    return {};
  }

  Mishap get_ready() const {
    if (const Mishap mishap = join_job(); mishap.stage != Stage::none) return mishap;
    umask(plan.umask);
    if (const Stage failed = connect_streams(plan); failed != Stage::none) return {failed, errno};
    if (!finds_wrapper(order.hooks.wrapper, plan.variables)) return {Stage::wrapper, errno};
    // A file server may have held it up for any length of time.
    if (read_clocks().boot >= lease.deadline()) return {Stage::lease, ETIMEDOUT};
    return {};
  }

  // Returns only if the program does not start.
  Mishap run_program(bool search_folder) const {
    if (plan.holds >= 0) close(plan.holds);
    if (!plan.file_label.empty()) {
      label_files(plan.file_label, !plan.streams[1].path.empty(), !plan.streams[2].path.empty());
    }
    if (const Status completed = complete_variables(); !completed) {
      (void)posix::write_all(STDERR_FILENO, fmt::format("allot: error: {}: {}\n", order.claim.parts[order.part].machine,
                                                        completed.error().message));
      _exit(1);
    }
    ExecImage image(plan, order.hooks.wrapper, search_folder);
    posix::take_resource_limits(plan.limits, order.unpropagated_limits);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    return {Stage::program, image.run()};
  }

  Status complete_variables() const {
    if (!plan.notice.empty()) (void)posix::write_all(STDERR_FILENO, plan.notice);
    ALLOT_TRY(join_pmi_server(plan));
    return run_task_prologs({order.hooks.task_prolog, plan.task_prolog}, plan.variables, order.hooks.timeout);
  }
};

LaunchFailure describe_mishap(Mishap mishap, const ProcessPlan& plan, const Order& order) {
  const auto failed = [&](Blame blame, int hold_code, std::string_view action, const std::string& object) {
    return LaunchFailure{blame,
                         fmt::format("cannot {} {} on {}: {}", action, object, order.claim.parts[order.part].machine,
                                     std::strerror(mishap.number)),
                         hold_code, mishap.number};
  };
  // Any path may be on a file system that this machine alone lacks.
  const Blame path = mishap.number == E2BIG || mishap.number == ENAMETOOLONG ? Blame::job : Blame::either;
  // The job chooses where a bare name is looked for, and a user may be denied a path.
  const bool wrapper_is_gone = order.hooks.wrapper.starts_with('/') && mishap.number == ENOENT;
  switch (mishap.stage) {
    case Stage::user:
      return failed(Blame::either, kHeldAtLaunch, "become the user", order.user.name);
    case Stage::folder:
      return failed(path, kHeldByWorkingFolder, "enter the folder", plan.folder);
    case Stage::input:
      return failed(path, kHeldByInputFile, "open the input file", plan.streams[0].path);
    case Stage::output:
      return failed(path, kHeldByOutputFile, "open the output file", plan.streams[1].path);
    case Stage::error:
      return failed(path, kHeldByOutputFile, "open the error file", plan.streams[2].path);
    case Stage::wrapper:
      return failed(wrapper_is_gone ? Blame::machine : Blame::either, kHeldAtLaunch, "run the job wrapper",
                    wrapper_program(order.hooks.wrapper));
    case Stage::program:
      return failed(path, kHeldAtLaunch, "run", plan.words[0]);
    default:
      return failed(mishap.stage == Stage::lease ? Blame::nobody : Blame::shortage, kHeldAtLaunch, "make", "a process");
  }
}

}  // namespace

struct Launcher::Report {
  enum class State { preparing, begun, failed };

  std::atomic<State> state;
  Blame blame;
  int hold_code;
  int error_number;
  std::array<char, 4000> detail;
};

Result<int> Launcher::start_command(ProcessPlan plan) {
  void* page = mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return system_failure("cannot make a process");
  report_ = {new (page) Report{}, [](Report* mapped) { munmap(mapped, sizeof(Report)); }};
  ALLOT_ASSIGN(const int pid, lifelines_.fork_leader());
  if (pid > 0) return pid;
  const Newborn newborn{order_, cgroup_, lease_, plan};
  Mishap mishap = newborn.get_ready();
  if (mishap.stage == Stage::none) {
    report_->state = Report::State::begun;
    mishap = newborn.run_program(false);
  }
  const LaunchFailure failure = describe_mishap(mishap, plan, order_);
  report_->blame = failure.blame;
  report_->hold_code = failure.hold_code;
  report_->error_number = failure.error_number;
  failure.detail.copy(report_->detail.data(), report_->detail.size() - 1);
  report_->state = Report::State::failed;
  _exit(127);
}

bool Launcher::command_has_begun() const {
  return report_ && report_->state == Report::State::begun;
}

std::optional<LaunchFailure> Launcher::command_failure() const {
  if (!report_ || report_->state != Report::State::failed) return std::nullopt;
  return LaunchFailure{report_->blame, report_->detail.data(), report_->hold_code, report_->error_number};
}

Result<int> Launcher::start_task(ProcessPlan plan) {
  ALLOT_ASSIGN(const int pid, lifelines_.fork_leader());
  if (pid > 0) return pid;
  plan.variables.set("SLURM_TASK_PID", getpid());
  const Newborn newborn{order_, cgroup_, lease_, plan};
  Mishap mishap = newborn.get_ready();
  if (mishap.stage == Stage::none) mishap = newborn.run_program(true);
  (void)posix::write_all(STDERR_FILENO, fmt::format("srun: error: {}\n", describe_mishap(mishap, plan, order_).detail));
  _exit(mishap.number);
}

Result<int> Launcher::start_helper(const std::vector<int>& kept, const std::function<void()>& work) {
  ALLOT_ASSIGN(const int pid, lifelines_.fork_leader());
  if (pid > 0) return pid;
  ProcessPlan plan;
  if (Newborn{order_, cgroup_, lease_, plan}.join_job().stage != Stage::none) _exit(1);
  close_all_but(kept);
  work();
  _exit(0);
}

bool become_job_user(const JobUser& user) {
  if (user.uid == geteuid()) return true;
  return setgroups(user.groups.size(), user.groups.data()) == 0 && setgid(user.gid) == 0 && setuid(user.uid) == 0;
}

void set_wait_status(Outcome& outcome, int status) {
  outcome.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
  outcome.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

}  // namespace allot::agent
