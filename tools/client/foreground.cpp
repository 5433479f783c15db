#include "tools/client/foreground.h"

#include <array>

#include <poll.h>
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
  // Linux turns an end-of-file key that is still unread into a NUL when the mode changes.
  std::array<char, 4096> line;
  pollfd keyboard{STDIN_FILENO, POLLIN, 0};
  while ((modes.c_lflag & ICANON) != 0 && typed_ahead_.size() < line.size() && poll(&keyboard, 1, 0) == 1 &&
         keyboard.revents == POLLIN) {
    const ssize_t count = read(STDIN_FILENO, line.data(), line.size());
    if (count < 0) break;
    typed_ahead_.append(line.data(), count);
    if (count == 0) typed_ahead_ += static_cast<char>(modes.c_cc[VEOF]);
  }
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
