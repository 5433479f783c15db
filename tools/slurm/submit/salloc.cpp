#include <array>
#include <cerrno>
#include <csignal>

#include <poll.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "schema/jobs/job_attributes.h"
#include "schema/posix/descriptor.h"
#include "schema/posix/process.h"
#include "tools/client/attach.h"
#include "tools/slurm/commands.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/submit/allocation.h"
#include "tools/slurm/submit/exported_variables.h"
#include "tools/slurm/submit/job_options.h"
#include "tools/slurm/submit/submission.h"

namespace allot::tools::slurm {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Unlike posix::spawn(), this leaves the command in the caller's session, so that a shell keeps the terminal.
Result<pid_t> start_here(std::vector<std::string> command, Variables variables) {
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  errno = posix_spawnp(&child, command[0].c_str(), nullptr, &attributes, pointers_to(command).data(),
                       pointers_to(variables).data());
  posix_spawnattr_destroy(&attributes);
  if (errno != 0) return system_failure(command[0]);
  return child;
}

// Runs the command on this machine, and says so if the job ends before it does.
Result<int> run_beside(const JobPlace& job, const JobRequest& request, const std::vector<std::string>& command) {
  sigset_t watched;
  sigemptyset(&watched);
  for (const int number : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP}) sigaddset(&watched, number);
  sigprocmask(SIG_BLOCK, &watched, nullptr);
  const posix::Descriptor signals(signalfd(-1, &watched, SFD_CLOEXEC));
  if (!signals) return system_failure("signalfd");
  ALLOT_ASSIGN(Client watcher, Client::connect());
  ALLOT_TRY(watcher.send(make_call(WaitForJobs{.jobs = {.cluster = job.claim.job.cluster}})));
  if (const std::string folder = working_folder(request); chdir(folder.c_str()) != 0) return system_failure(folder);
  Variables own = posix::current_environment();
  drop_job_variables(own);
  own = overlaid(overlaid(std::move(own), shape_variables(request.shape)), request.step_variables);
  ALLOT_ASSIGN(const pid_t child, start_here(command, overlaid(std::move(own), job.variables)));

  std::array<pollfd, 2> events{{{signals.get(), POLLIN, 0}, {watcher.descriptor(), POLLIN, 0}}};
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (poll(events.data(), events.size(), -1) < 0) continue;
    signalfd_siginfo got{};
    const bool signalled = events[0].revents != 0 && read(signals.get(), &got, sizeof got) > 0;
    // The terminal sends its own signals to the command as well.
    if (signalled && got.ssi_signo != SIGCHLD && got.ssi_code != SI_KERNEL)
      kill(child, static_cast<int>(got.ssi_signo));
    if (events[1].revents == 0) continue;
    events[1].fd = -1;
    if (!watcher.next_answer()) continue;
    tell(request, fmt::format("Job allocation {} has been revoked.", job.claim.job.cluster));
    if (request.kill_command) kill(child, *request.kill_command);
  }
  sigprocmask(SIG_UNBLOCK, &watched, nullptr);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

Result<int> run_salloc(const Arguments& arguments) {
  std::vector<std::string> command = command_words(arguments);
  JobRequest request{.submitter = Submitter::salloc};
  request.ad.set(attr::kJobBatchName, command.empty() ? "interactive" : base_name(command[0]));
  ALLOT_TRY(apply_variables_and_arguments(request, arguments));
  if (request.has("no-shell") && !command.empty())
    return fail("--no-shell runs nothing, but '{}' follows it", command[0]);
  if (command.empty()) command = {posix::environment_value("SHELL").value_or("/bin/sh")};
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const JobPlace job, allocate(client, request));
  tell(request, fmt::format("Granted job allocation {}", job.claim.job.cluster));
  if (request.has("no-shell")) return 0;
  Result<int> code = run_beside(job, request, command);
  tell(request, fmt::format("Relinquishing job allocation {}", job.claim.job.cluster));
  if (const Status finished = finish_allocation(client, job.claim.job, code ? *code : 1); !finished)
    warn(finished.error().message);
  return code;
}

}  // namespace

Command salloc_command() {
  return {
      .name = "salloc",
      .summary = "Hold resources while a command runs, as Slurm's salloc does",
      .usage = "[options] [COMMAND [ARGUMENT...]]",
      .syntax = Syntax::gnu_ordered,
      .options = job_options(Submitter::salloc),
      .notes = "The command, or else your shell, runs on this machine. Each srun within it runs on the job's machines.",
      .examples = "salloc -N 2 -t 30 srun hostname\nsalloc --gpus=1",
      .run = as_slurm<run_salloc>};
}

}  // namespace allot::tools::slurm
