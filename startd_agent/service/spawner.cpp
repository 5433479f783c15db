#include "startd_agent/service/spawner.h"

#include <array>
#include <csignal>

#include <sys/socket.h>
#include <sys/wait.h>

#include "schema/posix/files.h"
#include "schema/posix/frames.h"
#include "schema/posix/process.h"
#include "startd_agent/spool/claim_record.h"
#include "startd_agent/spool/spawn_request.h"

namespace allot::agent {

Status Spawner::start() {
  socket_.reset();
  if (const int old = std::exchange(pid_, 0); old > 0) {
    kill(old, SIGKILL);
    waitpid(old, nullptr, 0);
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return system_failure("socketpair");
  posix::Descriptor ours(ends[0]);
  const posix::Descriptor theirs(ends[1]);
  std::vector<int> descriptors(kSpawnerDescriptor, -1);
  descriptors.push_back(theirs.get());
  // With every symbol bound once here, no shepherd has to do it again.
  std::vector<std::string> environment = posix::current_environment();
  environment.emplace_back("LD_BIND_NOW=1");
  environment.insert(environment.begin(), fmt::format("{}={}", kAgentLogVariable, log_file_));
  ALLOT_ASSIGN(pid_,
               posix::spawn({{posix::program_folder() + "/allot-shepherd", spool_}, environment, "/"}, descriptors));
  socket_ = std::move(ours);
  return {};
}

Result<posix::Descriptor> Spawner::spawn_shepherd(int number) {
  const std::string path = spool_ + "/" + shepherd_socket_name(number);
  SpawnRequest request{number};
  ALLOT_ASSIGN(request.listener, posix::listen_unix(path));
  ALLOT_ASSIGN(posix::Descriptor connection, posix::connect_unix(path));
  if (!send_spawn_request(socket_.get(), request)) {
    ALLOT_TRY(start());
    ALLOT_TRY(send_spawn_request(socket_.get(), request));
  }
  return connection;
}

}  // namespace allot::agent
