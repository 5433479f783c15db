// From a command line to a running daemon: its folders, its lock, its identity, and the word that it has started.
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "schema/base/text.h"
#include "schema/daemon/command_line.h"
#include "schema/daemon/log.h"
#include "schema/daemon/placement.h"
#include "schema/daemon/state_backup.h"
#include "schema/daemon/succession.h"
#include "schema/pool/pool_place.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "schema/posix/process_lock.h"

namespace allot {
namespace {

void prepare_daemon_process() {
  ::signal(SIGPIPE, SIG_IGN);
  ::umask(077);
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

// Whoever started the daemon: `allot up` on a descriptor, systemd on its socket, or a person at a terminal.
class Starter {
 public:
  explicit Starter(const DaemonOptions& options) : systemd_socket_(posix::environment_value("NOTIFY_SOCKET")) {
    ::unsetenv("NOTIFY_SOCKET");
    const auto given = options.find("ready-fd");
    const auto number = given == options.end() ? std::nullopt : parse_integer(given->second);
    if (number && ::fcntl(static_cast<int>(*number), F_SETFD, FD_CLOEXEC) == 0) pipe_.reset(static_cast<int>(*number));
  }

  void tell_ready() {
    if (pipe_) (void)posix::write_all(pipe_.get(), "ready");
    pipe_.reset();
    if (!systemd_socket_) return;
    sockaddr_un address{.sun_family = AF_UNIX};
    const size_t length = systemd_socket_->copy(address.sun_path, sizeof address.sun_path);
    if (address.sun_path[0] == '@') address.sun_path[0] = '\0';
    const posix::Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    constexpr std::string_view kReady = "READY=1";
    ::sendto(socket.get(), kReady.data(), kReady.size(), 0, reinterpret_cast<const sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + length);
  }

  void tell_failure(Role role, const Error& why) {
    if (pipe_ && posix::write_all(pipe_.get(), why.message)) return;
    fmt::print(stderr, "{}: {}\n", daemon_program(role), why.message);
  }

 private:
  std::optional<std::string> systemd_socket_;
  posix::Descriptor pipe_;
};

Result<std::string> daemon_name(Role role, const PoolFolder& folder, const DaemonOptions& options) {
  std::string name = posix::host_name();
  if (options.contains("name")) {
    name = options.at("name");
  } else if (const auto agents = agents_in(folder); role == Role::agent && agents.size() == 1) {
    name = agents.front();
  }
  if (is_daemon_name(name)) return name;
  return fail("'{}' cannot name a daemon: give --name up to 64 letters, digits, '.', '-' and '_'", printable(name));
}

Result<posix::Descriptor> claim_state_folder(const PoolFolder& folder, const std::string& label) {
  ALLOT_TRY(make_pool_folder(folder));
  ALLOT_TRY(posix::make_folders(folder.state(label), 0700));
  ALLOT_ASSIGN(auto lock, posix::try_lock(folder.lock_file(label)));
  if (lock) return *std::move(lock);
  const auto holder = posix::lock_holder(folder.lock_file(label));
  return fail("{} is running already in {}, as process {}", label, folder.path, holder ? holder->value_or(0) : 0);
}

// systemd-tmpfiles, which removes old files from /var/tmp, leaves a locked folder alone.
void keep_from_cleaning(const PoolFolder& folder) {
  if (auto opened = posix::open_file(folder.path, O_RDONLY | O_DIRECTORY))
    ::flock(opened->release(), LOCK_SH | LOCK_NB);
}

// A thread that the kernel cannot interrupt keeps the process, and so its lock, for as long as it hangs. It never runs
// again once the process exits, so a new daemon may have the lock.
[[noreturn]] void exit_leaving_hung_threads(int lock, const Status& served) {
  ::close(lock);
  std::_Exit(served ? 0 : 1);
}

Status join_from_file(Role role, const PoolFolder& folder, const std::string& name, const std::string& path) {
  constexpr size_t kLongestToken = 4096;
  ALLOT_ASSIGN(const std::string text,
               path == "-" ? posix::read_all(STDIN_FILENO, kLongestToken) : posix::read_file(path, kLongestToken));
  ALLOT_ASSIGN(const JoinToken token, parse_join_token(text));
  if (program_role(token.role) != role) return fail("the token admits only the role of {}", role_in_words(token.role));
  return join_pool(folder, token, name);
}

Status serve_from(const PoolFolder& folder, Identity identity, const DaemonOptions& options, Starter& starter, int lock,
                  const std::function<Status(Daemon&)>& serve, Succession* succession) {
  const std::string label = daemon_label(identity.self.role, identity.self.name);
  log::open(folder.log_file(label));
  log::info("{} {} starts as {}, process {}", daemon_program(identity.self.role), ALLOT_VERSION, identity.self.name,
            ::getpid());
  if (const auto warning = network_state_warning(folder, label)) log::warning("{}", *warning);
  // The lock says whether it runs, so a disk too full for this file need not stop it.
  const Status noted = posix::write_file_atomically(folder.pid_file(label), fmt::format("{}\n", ::getpid()), 0644,
                                                    posix::Durability::unsynced);
  if (!noted) {
    log::warning("{}", noted.error().message);
    ::unlink(folder.pid_file(label).c_str());
  }
  const Result<std::optional<int64_t>> term = succession != nullptr
                                                  ? succession->stand_by(identity, lock, [&] { starter.tell_ready(); })
                                                  : std::optional<int64_t>(0);
  const auto on_running = [&] {
    if (succession != nullptr) succession->on_running();
    starter.tell_ready();
  };
  auto daemon = make_daemon(folder, std::move(identity), options, on_running, term ? term->value_or(0) : 0);
  Status served = !term ? term.error() : *term ? serve(*daemon) : Status();
  if (succession != nullptr) succession->resign();
  const size_t hung = daemon->loop().stop_background();
  if (hung > 0) log::warning("{} calls to a file system, the name service or a program still hang, and are left", hung);
  if (served) {
    log::info("stopped");
  } else {
    log::error("{}", served.error().message);
  }
  ::unlink(folder.socket(label).c_str());
  ::unlink(folder.pid_file(label).c_str());
  daemon.reset();
  if (hung > 0) exit_leaving_hung_threads(lock, served);
  return served;
}

Status run_daemon(Role role, const DaemonOptions& options, Starter& starter,
                  const std::function<Status(Daemon&)>& serve, Succession* succession) {
  const PoolFolder folder =
      options.contains("dir") ? PoolFolder{posix::absolute_path(options.at("dir"))} : default_pool_folder();
  ALLOT_TRY(check_stand_in(folder));
  ALLOT_ASSIGN(std::string name, daemon_name(role, folder, options));
  if (options.contains("back-up")) return back_up_state(folder, {options.at("back-up")}, role, name);
  if (options.contains("join-only") && (!options.contains("join") || options.contains("listen"))) {
    return fail("--join-only needs --join, and starts nothing that could --listen");
  }
  if (role == Role::negotiator && has_joined(folder)) {
    return fail("{} has joined another pool, so no negotiator can run there", folder.path);
  }

  if (options.contains("join")) ALLOT_TRY(join_from_file(role, folder, name, options.at("join")));
  if (options.contains("join-only")) return {};

  const std::string label = daemon_label(role, name);
  const bool is_new = !posix::exists(folder.state(label));
  ALLOT_ASSIGN(posix::Descriptor lock, claim_state_folder(folder, label));
  // It stays open: `allot down` takes its end to mean that the process has gone.
  const int held_lock = lock.release();
  if (folder.path == stand_in_pool_folder().path) keep_from_cleaning(folder);
  if (options.contains("listen")) ALLOT_TRY(choose_listen_address(folder, options.at("listen")));
  if (succession != nullptr) ALLOT_TRY(succession->prepare(folder, options, name));
  auto identity = open_identity(folder, role, name);
  if (!identity) {
    // An empty state folder would pass for a daemon of this pool.
    if (is_new && role != Role::negotiator) (void)posix::remove_tree(folder.state(label));
    return identity.error();
  }
  if (identity->self.name != name && (role == Role::agent || options.contains("name"))) {
    return fail("{} holds the identity of {}, which cannot be renamed {}", folder.state(label), identity->self.name,
                name);
  }
  if (role == Role::agent) ALLOT_TRY(posix::make_folders(folder.scratch(label)));
  return serve_from(folder, *std::move(identity), options, starter, held_lock, serve, succession);
}

}  // namespace

int daemon_main(Role role, int argc, char** argv, const std::function<Status(Daemon&)>& serve,
                const std::vector<DaemonOption>& own_options, Succession* succession) {
  const std::vector<DaemonOption> known = options_of(role, own_options);
  const auto options = parse_daemon_options(known, argc, argv);
  Starter starter(options ? *options : DaemonOptions{});
  if (options && (options->contains("help") || options->contains("version"))) {
    fmt::print("{}", options->contains("help") ? daemon_help(role, known)
                                               : fmt::format("{} {}\n", daemon_program(role), ALLOT_VERSION));
    return 0;
  }
  prepare_daemon_process();
  const Status ran = options ? run_daemon(role, *options, starter, serve, succession) : options.error();
  if (!ran) starter.tell_failure(role, ran.error());
  return ran ? 0 : 1;
}

}  // namespace allot
