#include "startd_agent/shepherd/task_streams.h"

#include <array>
#include <cerrno>
#include <cstdlib>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace allot::agent {
namespace {

// Well above the window that a tool keeps to.
constexpr size_t kMostHeldInput = size_t{4} << 20;
constexpr size_t kOutputBlockBytes = 65536;

// A process can open /dev/stdout only if the pipe is its user's.
Result<posix::Pipe> pipe_for(uint32_t uid) {
  ALLOT_ASSIGN(posix::Pipe pipe, posix::make_pipe());
  if (fchown(pipe.read.get(), uid, -1) != 0) return system_failure("cannot give the job a pipe");
  return pipe;
}

Result<posix::Descriptor> second_handle(const posix::Descriptor& descriptor) {
  posix::Descriptor copy(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy) return system_failure("cannot make a terminal");
  return copy;
}

}  // namespace

Result<posix::Descriptor> TaskStreams::add_input(uint32_t uid) {
  ALLOT_ASSIGN(posix::Pipe pipe, pipe_for(uid));
  ALLOT_TRY(posix::set_nonblocking(pipe.write.get()));
  sinks_.push_back({std::move(pipe.write)});
  return std::move(pipe.read);
}

Result<posix::Descriptor> TaskStreams::add_output(uint32_t uid, bool is_error, std::optional<LineLabeller> labeller) {
  ALLOT_ASSIGN(posix::Pipe pipe, pipe_for(uid));
  ALLOT_TRY(posix::set_nonblocking(pipe.read.get()));
  outlets_.push_back({std::move(pipe.read), is_error, std::move(labeller)});
  return std::move(pipe.write);
}

Result<posix::Descriptor> TaskStreams::add_terminal(uint32_t uid, TerminalSize size) {
  ALLOT_ASSIGN(terminal_, posix::open_file("/dev/ptmx", O_RDWR | O_NONBLOCK));
  if (unlockpt(terminal_.get()) != 0) return system_failure("cannot make a terminal");
  posix::Descriptor inner(ioctl(terminal_.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!inner || fchown(inner.get(), uid, -1) != 0) return system_failure("cannot make a terminal");
  ALLOT_ASSIGN(posix::Descriptor keyboard, second_handle(terminal_));
  ALLOT_ASSIGN(posix::Descriptor screen, second_handle(terminal_));
  sinks_.push_back({.pipe = std::move(keyboard), .is_terminal = true});
  outlets_.push_back({std::move(screen)});
  terminal_size_ = terminal_size_.value_or(size);
  resize_terminal();
  return inner;
}

void TaskStreams::watch(PollSet& polls) const {
  line_.watch(polls);
  for (const Sink& sink : sinks_) {
    if (sink.offset < input_end() || input_ends_) polls.add(sink.pipe, POLLOUT);
  }
  if (!line_.has_room()) return;
  for (const Outlet& outlet : outlets_) polls.add(outlet.pipe, POLLIN);
}

std::vector<ToTasks> TaskStreams::serve(const PollSet& polls) {
  line_.serve(polls);
  std::vector<ToTasks> messages;
  while (std::optional<ToTasks> message = line_.next_message()) {
    take_input(*message);
    if (message->terminal) {
      terminal_size_ = message->terminal;
      resize_terminal();
    }
    message->input.clear();
    messages.push_back(*std::move(message));
  }
  if (begun_) feed_sinks();
  for (Outlet& outlet : outlets_) {
    if (outlet.pipe && polls.ready(outlet.pipe)) read_outlet(outlet);
  }
  return messages;
}

// After a new connection, a tool sends again whatever it has not heard was taken.
void TaskStreams::take_input(const ToTasks& message) {
  if (message.input_offset < 0 || message.input_offset > input_end() || input_.size() > kMostHeldInput) return;
  const auto known = static_cast<size_t>(input_end() - message.input_offset);
  if (known < message.input.size()) input_.append(message.input, known);
  input_ends_ |= message.input_ends;
}

void TaskStreams::feed_sinks() {
  int64_t taken = input_end();
  for (Sink& sink : sinks_) {
    if (sink.pipe && sink.offset < input_end()) {
      const ssize_t count = write(sink.pipe.get(), &input_[sink.offset - input_start_], input_end() - sink.offset);
      if (count < 0 && errno != EAGAIN) sink.pipe.reset();
      sink.offset += std::max<ssize_t>(count, 0);
    }
    if (sink.pipe && input_ends_ && sink.offset == input_end()) {
      // A terminal has no end but its end-of-file key.
      if (!sink.is_terminal || write(sink.pipe.get(), "\4", 1) > 0 || errno != EAGAIN) sink.pipe.reset();
    }
    if (sink.pipe) taken = std::min(taken, sink.offset);
  }
  input_.erase(0, taken - input_start_);
  input_start_ = taken;
  line_.report_input_taken(taken);
}

void TaskStreams::resize_terminal() {
  if (!terminal_ || !terminal_size_) return;
  const winsize size{static_cast<unsigned short>(terminal_size_->rows),
                     static_cast<unsigned short>(terminal_size_->columns)};
  ioctl(terminal_.get(), TIOCSWINSZ, &size);
}

bool TaskStreams::read_outlet(Outlet& outlet) {
  std::array<char, kOutputBlockBytes> block;
  const ssize_t count = read(outlet.pipe.get(), block.data(), block.size());
  if (count == 0 || (count < 0 && errno != EAGAIN)) close_outlet(outlet);
  if (count <= 0) return false;
  const std::string_view bytes(block.data(), count);
  send_output(outlet, outlet.labeller ? outlet.labeller->feed(bytes) : std::string(bytes));
  return true;
}

void TaskStreams::close_outlet(Outlet& outlet) {
  outlet.pipe.reset();
  if (outlet.labeller) send_output(outlet, outlet.labeller->finish());
}

void TaskStreams::send_output(const Outlet& outlet, std::string bytes) {
  if (bytes.empty()) return;
  FromTasks message;
  (outlet.is_error ? message.error : message.output) = std::move(bytes);
  line_.send(std::move(message));
}

void TaskStreams::drain() {
  // Enough for the largest pipe. A process that has left the step may still be writing.
  constexpr int kMostReads = 32;
  for (Outlet& outlet : outlets_) {
    for (int reads = 0; reads < kMostReads && outlet.pipe && read_outlet(outlet);) ++reads;
    if (outlet.pipe) close_outlet(outlet);
  }
  outlets_.clear();
  sinks_.clear();
  terminal_.reset();
  begun_ = true;
}

}  // namespace allot::agent
