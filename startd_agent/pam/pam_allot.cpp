// A PAM module that lets a user log in to a machine only while they have a job there, and puts the login in that job.
// It runs inside sshd, so it only starts `allot enter-job` and reads the answer.
#include <array>
#include <cerrno>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <dlfcn.h>
#include <fcntl.h>
#include <pwd.h>
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>
#include <spawn.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

namespace {

// The module is PREFIX/lib/allot/pam_allot.so.
std::string path_of_allot() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&path_of_allot), &self);
  const std::string module = self.dli_fname;
  return module.substr(0, module.rfind('/')) + "/../../bin/allot";
}

// Empty if it cannot be run. sshd may reap the child itself, so only what it prints counts.
std::vector<std::string> lines_printed_by(std::vector<std::string> words) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  std::array<char*, 1> no_environment{};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const bool started = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), no_environment.data()) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::vector<std::string> lines;
  std::string line;
  std::array<char, 4096> block{};
  for (ssize_t size = 0; (size = read(ends[0], block.data(), block.size())) > 0 || (size < 0 && errno == EINTR);) {
    for (const char c : std::string_view(block.data(), size < 0 ? 0 : size)) {
      c == '\n' ? lines.push_back(std::exchange(line, {})) : line.push_back(c);
    }
  }
  close(ends[0]);
  if (started) waitpid(child, nullptr, 0);
  return lines;
}

// With a process of 0 it only asks whether there is a job.
int enter_job(pam_handle_t* pam, int argc, const char** argv, pid_t process, int refusal) {
  const char* name = nullptr;
  const passwd* user = pam_get_user(pam, &name, nullptr) == PAM_SUCCESS ? pam_modutil_getpwnam(pam, name) : nullptr;
  if (user == nullptr) return PAM_USER_UNKNOWN;
  if (user->pw_uid == 0) return PAM_SUCCESS;
  std::string folder = "/var/lib/allot";
  for (const std::string_view option : std::vector(argv, argv + argc)) {
    if (option.starts_with("dir=")) {
      folder = option.substr(4);
    } else {
      pam_syslog(pam, LOG_ERR, "there is no option %s; the only one is dir=FOLDER", option.data());
    }
  }
  const std::vector<std::string> lines =
      lines_printed_by({path_of_allot(), "enter-job", "--dir", folder, name, std::to_string(process)});
  if (lines.empty() || lines[0] != "yes") {
    const std::string why = lines.size() > 1 ? lines[1] : "cannot run " + path_of_allot();
    pam_syslog(pam, LOG_NOTICE, "%s is refused: %s", name, why.c_str());
    pam_error(pam, "Access denied: %s", why.c_str());
    return refusal;
  }
  for (size_t i = 1; i < lines.size() && process != 0; ++i) pam_putenv(pam, lines[i].c_str());
  return PAM_SUCCESS;
}

}  // namespace

extern "C" {

int pam_sm_acct_mgmt(pam_handle_t* pamh, int /*flags*/, int argc, const char** argv) {
  return enter_job(pamh, argc, argv, 0, PAM_PERM_DENIED);
}

int pam_sm_open_session(pam_handle_t* pamh, int /*flags*/, int argc, const char** argv) {
  return enter_job(pamh, argc, argv, getpid(), PAM_SESSION_ERR);
}

int pam_sm_close_session(pam_handle_t* /*pamh*/, int /*flags*/, int /*argc*/, const char** /*argv*/) {
  return PAM_SUCCESS;
}
}
