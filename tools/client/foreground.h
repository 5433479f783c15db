// What a tool takes over while a job has its terminal: signals, and the keyboard.
#pragma once

#include <csignal>
#include <initializer_list>
#include <optional>
#include <string>

#include <termios.h>

#include "schema/posix/descriptor.h"
#include "schema/proto/step.h"

namespace allot::tools {

// While it lives, the signals are read from a descriptor instead of acting. One that is ignored, as under nohup, stays
// so.
class CaughtSignals {
 public:
  explicit CaughtSignals(std::initializer_list<int> numbers);
  CaughtSignals(const CaughtSignals&) = delete;
  ~CaughtSignals();

  int descriptor() const { return file_.get(); }
  std::optional<int> next();

 private:
  sigset_t earlier_mask_{};
  posix::Descriptor file_;
};

// Ends the tool as the signal would have, so that a shell's loop stops too.
[[noreturn]] void die_of_signal(int number);

// While it lives, every key goes to the job as it is typed. Does nothing if the standard input is no terminal.
class RawKeyboard {
 public:
  RawKeyboard();
  RawKeyboard(const RawKeyboard&) = delete;
  ~RawKeyboard();

  // The whole lines and end-of-file keys that were typed before it began.
  const std::string& typed_ahead() const { return typed_ahead_; }

 private:
  std::string typed_ahead_;
  std::optional<termios> earlier_;
};

TerminalSize own_terminal_size();

}  // namespace allot::tools
