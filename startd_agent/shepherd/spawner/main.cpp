// allot-shepherd: forks a shepherd whenever its agent asks. Forking this small program costs far less than forking the
// agent, or than loading a program for each job.
#include <csignal>
#include <cstdio>
#include <string_view>

#include <unistd.h>

#include "startd_agent/shepherd/shepherd.h"

int main(int argc, char** argv) {
  using namespace allot::agent;
  if (argc != 2 || argv[1][0] != '/') {
    const std::string_view option = argc == 2 ? argv[1] : "";
    std::puts(option == "--version"
                  ? "allot-shepherd " ALLOT_VERSION
                  : "allot-shepherd is the parent process of Allot's jobs. Only allot-agent starts it.");
    return option == "--version" || option == "--help" ? 0 : 2;
  }
  std::signal(SIGCHLD, SIG_IGN);
  while (std::optional<SpawnRequest> request = receive_spawn_request(kSpawnerDescriptor)) {
    // If this fails the listener closes, and the agent finds that the job never started.
    if (fork() != 0) continue;
    close(kSpawnerDescriptor);
    return run_shepherd(argv[1], *std::move(request)) ? 0 : 1;
  }
  return 0;
}
