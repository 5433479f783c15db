#include "schema/head/restart.h"

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>

#include <fcntl.h>
#include <unistd.h>

#include "schema/base/result.h"
#include "schema/daemon/log.h"

namespace allot::head {
namespace {

constexpr std::array kStopSignals{SIGTERM, SIGINT};

std::atomic<bool> asked_to_stop = false;
// Asio has one for every signal.
std::atomic<void (*)(int)> own_stop_handler = nullptr;

void on_stop_signal(int number) {
  asked_to_stop = true;
  own_stop_handler.load()(number);
}

}  // namespace

void note_requests_to_stop() {
  for (const int number : kStopSignals) {
    struct sigaction action {};
    ::sigaction(number, nullptr, &action);
    own_stop_handler = action.sa_handler;
    action.sa_handler = on_stop_signal;
    ::sigaction(number, &action, nullptr);
  }
}

void restart_process(std::vector<std::string> words, int lock) {
  for (const int number : kStopSignals) ::signal(number, SIG_DFL);
  if (asked_to_stop) std::_Exit(0);
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  ::fcntl(lock, F_SETFD, 0);
  ::execv(pointers[0], pointers.data());
  log::error("{}", system_failure("cannot start " + words[0] + " again").message);
  std::_Exit(1);
}

}  // namespace allot::head
