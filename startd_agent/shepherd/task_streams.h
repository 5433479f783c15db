// The pipes and the pseudo-terminal between some processes and the tool that waits on them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "startd_agent/shepherd/line_labeller.h"
#include "startd_agent/shepherd/tool_line.h"

namespace allot::agent {

// Every process gets all of the tool's input. A tool that falls behind holds the processes back, and nothing is lost.
class TaskStreams {
 public:
  ToolLine& line() { return line_; }
  const ToolLine& line() const { return line_; }

  // Each returns the process's end. Without a labeller, output is passed on as it comes.
  Result<posix::Descriptor> add_input(uint32_t uid);
  Result<posix::Descriptor> add_output(uint32_t uid, bool is_error, std::optional<LineLabeller> labeller = {});
  Result<posix::Descriptor> add_terminal(uint32_t uid, TerminalSize size);
  // Input that came earlier has been kept until now.
  void all_added() { begun_ = true; }

  void watch(PollSet& polls) const;
  // Moves bytes both ways, and returns the tool's messages without their input.
  std::vector<ToTasks> serve(const PollSet& polls);
  // Sends what the processes left behind, and closes their streams.
  void drain();

 private:
  struct Sink {
    posix::Descriptor pipe;
    int64_t offset = 0;
    bool is_terminal = false;
  };
  struct Outlet {
    posix::Descriptor pipe;
    bool is_error = false;
    std::optional<LineLabeller> labeller;
  };

  int64_t input_end() const { return input_start_ + static_cast<int64_t>(input_.size()); }
  void take_input(const ToTasks& message);
  void feed_sinks();
  void resize_terminal();
  bool read_outlet(Outlet& outlet);
  void close_outlet(Outlet& outlet);
  void send_output(const Outlet& outlet, std::string bytes);

  ToolLine line_;
  std::vector<Sink> sinks_;
  std::vector<Outlet> outlets_;
  posix::Descriptor terminal_;
  std::optional<TerminalSize> terminal_size_;
  std::string input_;  // from input_start_ on: what some process has not yet taken
  int64_t input_start_ = 0;
  bool input_ends_ = false;
  bool begun_ = false;
};

}  // namespace allot::agent
