#include "tools/client/stream_pump.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <list>

#include <poll.h>
#include <unistd.h>

#include "schema/base/clock.h"
#include "tools/client/foreground.h"
#include "tools/client/shepherd_stream.h"

namespace allot::tools {
namespace {

constexpr size_t kInputWindowBytes = size_t{256} << 10;

class StreamPump {
 public:
  StreamPump(const OpenStream& first, const PumpOptions& options)
      : first_(first), options_(options), placed_(!first.step) {
    streams_.emplace_back(first);
    state_.input_ends = !options.reads_input;
    if (options.terminal) {
      keyboard_.emplace();
      if (options.reads_input) state_.input = keyboard_->typed_ahead();
      state_.terminal = own_terminal_size();
    }
  }

  Result<Outcome> run() {
    while (true) {
      const std::vector<pollfd> ready = wait();
      const BootTime now = read_clocks().boot;
      if (ready[1].revents != 0) read_input();
      auto stream = streams_.begin();
      for (size_t i = 2; i < ready.size(); ++i) {
        std::optional<Result<TasksEnded>> end = ready[i].revents != 0 ? hear(*stream, now) : std::nullopt;
        if (end && i == 2) return *end ? Result<Outcome>(state_.abort.value_or((*end)->outcome)) : end->error();
        if (end) state_.elsewhere.push_back(*end ? **end : lost_machine(*stream, end->error()));
        stream = end ? streams_.erase(stream) : std::next(stream);
      }
      while (const std::optional<int> signal = signals_.next()) on_signal(*signal);
      forget_taken_input();
      for (ShepherdStream& one : streams_) one.speak(state_, now);
    }
  }

  ~StreamPump() {
    // Such as a SIGPIPE from the last write: it must not end the tool once it is unblocked.
    while (signals_.next()) continue;
  }

 private:
  // The signals, the input, then each stream.
  std::vector<pollfd> wait() {
    const bool wants_input =
        !state_.input_ends && state_.input.size() < kInputWindowBytes && placed_ && streams_.front().is_joined();
    std::vector<pollfd> polled{{signals_.descriptor(), POLLIN, 0}, {wants_input ? STDIN_FILENO : -1, POLLIN, 0}};
    Millis timeout = Millis::max();
    for (ShepherdStream& stream : streams_) {
      timeout = std::min(timeout, stream.keep_connected(read_clocks().boot).value_or(timeout));
      polled.push_back({stream.descriptor(), POLLIN, 0});
    }
    poll(polled.data(), polled.size(), timeout == Millis::max() ? -1 : static_cast<int>(timeout.count()));
    return polled;
  }

  void read_input() {
    std::array<char, 65536> block;
    const ssize_t count = read(STDIN_FILENO, block.data(), block.size());
    if (count > 0) state_.input.append(block.data(), count);
    // In the background of a terminal the read fails, since SIGTTIN is caught.
    state_.input_ends = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
  }

  // Set once the stream is over.
  std::optional<Result<TasksEnded>> hear(ShepherdStream& stream, BootTime now) {
    Result<std::optional<FromTasks>> received = stream.receive(now);
    if (!received) return received.error();
    std::optional<FromTasks>& message = *received;
    if (!message) return std::nullopt;
    show(STDOUT_FILENO, message->output);
    show(STDERR_FILENO, message->error);
    if (message->place && !std::exchange(placed_, true)) open_other_machines(*message->place);
    if (message->place && !message->receipt && first_.step && first_.step->wants_receipt) warn_of_old_release(stream);
    state_.cancelled |= message->cancel_elsewhere;
    hear_of_ranks(stream, *message);
    if (!message->ended) return std::nullopt;
    stream.speak(state_, now);
    return *message->ended;
  }

  void hear_of_ranks(const ShepherdStream& stream, FromTasks& message) {
    if (message.letter) {
      message.letter->from = stream.machine();
      message.letter->serial = std::ssize(state_.letters) + 1;
      state_.letters.push_back(*std::move(message.letter));
    }
    rank_joined_ |= message.rank_joined;
    if (!rank_lost_) rank_lost_ = std::move(message.rank_lost);
    if (rank_joined_ && !interrupted_ && !state_.abort) state_.abort = rank_lost_;
  }

  void warn_of_old_release(const ShepherdStream& stream) {
    show(STDERR_FILENO,
         fmt::format("srun: warning: the job's daemons for {} are of release 0.1.0, so options for MPI, layout, "
                     "binding, a step's GPUs, task hooks and containers have no effect there\n",
                     stream.machine()));
  }

  void show(int target, std::string_view bytes) {
    if (posix::write_all(target, bytes) || target != STDOUT_FILENO || std::exchange(output_closed_, true)) return;
    interrupt(SIGPIPE);
  }

  void open_other_machines(const StepPlace& place) {
    for (const StepShare& share : place.shares) {
      if (share.machine == first_.machine) continue;
      OpenStream request = first_;
      request.machine = share.machine;
      request.place = place;
      streams_.emplace_back(std::move(request));
    }
  }

  TasksEnded lost_machine(const ShepherdStream& stream, const Error& why) {
    state_.cancelled = true;
    return {stream.machine(),
            {.cause = EndCause::machine_lost, .detail = fmt::format("lost {}: {}", stream.machine(), why.message)}};
  }

  void on_signal(int number) {
    if (number == SIGWINCH && options_.terminal) state_.terminal = own_terminal_size();
    if (number == SIGUSR1 || number == SIGUSR2) signal_tasks(number);
    if (number == SIGINT || number == SIGTERM || number == SIGHUP) interrupt(number);
  }

  void interrupt(int number) {
    state_.cancelled = true;
    if (!std::exchange(interrupted_, true)) {
      if (options_.on_interrupt) options_.on_interrupt(number);
    } else if (!streams_.front().is_joined()) {
      keyboard_.reset();
      die_of_signal(number);
    } else if (number == SIGINT) {
      signal_tasks(SIGKILL);
    }
  }

  void signal_tasks(int number) {
    for (ShepherdStream& stream : streams_) stream.signal(number);
  }

  void forget_taken_input() {
    int64_t taken = state_.input_start + std::ssize(state_.input);
    for (const ShepherdStream& stream : streams_) taken = std::min(taken, stream.input_taken());
    if (taken <= state_.input_start) return;
    state_.input.erase(0, taken - state_.input_start);
    state_.input_start = taken;
  }

  const OpenStream& first_;
  const PumpOptions& options_;
  CaughtSignals signals_{SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGWINCH, SIGPIPE, SIGTTIN};
  std::optional<RawKeyboard> keyboard_;
  std::list<ShepherdStream> streams_;  // the job's first machine first
  ToolState state_;
  bool placed_;
  bool rank_joined_ = false;
  std::optional<Outcome> rank_lost_;  // the first
  bool interrupted_ = false;
  bool output_closed_ = false;
};

}  // namespace

Result<Outcome> pump_streams(const OpenStream& first, const PumpOptions& options) {
  return StreamPump(first, options).run();
}

}  // namespace allot::tools
