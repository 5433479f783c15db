#include "tools/client/foreground.h"

#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

namespace allot::tools {

CaughtSignals::CaughtSignals(std::initializer_list<int> numbers) {
  sigset_t caught;
  sigemptyset(&caught);
  for (const int number : numbers) {
    struct sigaction present {};
    if (sigaction(number, nullptr, &present) == 0 && present.sa_handler != SIG_IGN) sigaddset(&caught, number);
  }
  pthread_sigmask(SIG_BLOCK, &caught, &earlier_mask_);
  file_.reset(signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC));
}

CaughtSignals::~CaughtSignals() {
  pthread_sigmask(SIG_SETMASK, &earlier_mask_, nullptr);
}

std::optional<int> CaughtSignals::next() {
  signalfd_siginfo signal{};
  if (read(file_.get(), &signal, sizeof(signal)) <= 0) return std::nullopt;
  return signal.ssi_signo;
}

void die_of_signal(int number) {
  sigset_t none;
  sigemptyset(&none);
  std::signal(number, SIG_DFL);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  raise(number);
  _exit(128 + number);
}

RawKeyboard::RawKeyboard() {
  termios modes{};
  if (tcgetattr(STDIN_FILENO, &modes) != 0) return;
  earlier_ = modes;
  cfmakeraw(&modes);
  tcsetattr(STDIN_FILENO, TCSADRAIN, &modes);
}

RawKeyboard::~RawKeyboard() {
  if (earlier_) tcsetattr(STDIN_FILENO, TCSADRAIN, &*earlier_);
}

TerminalSize own_terminal_size() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) {
    if (winsize size{}; ioctl(stream, TIOCGWINSZ, &size) == 0 && size.ws_row > 0) return {size.ws_row, size.ws_col};
  }
  return {24, 80};
}

}  // namespace allot::tools
