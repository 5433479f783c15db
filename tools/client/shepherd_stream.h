// A tool's end of the stream to one machine's shepherd, across as many connections as it takes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/proto/step.h"
#include "tools/client/client.h"

namespace allot::tools {

// All that the tool has to say to the machines. A stream says again, on each new connection, what may have been lost.
struct ToolState {
  std::string input;  // from input_start on: what some machine has not yet taken
  int64_t input_start = 0;
  bool input_ends = false;
  bool cancelled = false;
  std::optional<TerminalSize> terminal;
  std::vector<TasksEnded> elsewhere;
  std::vector<Letter> letters;
  std::optional<Outcome> abort;
};

class ShepherdStream {
 public:
  explicit ShepherdStream(OpenStream request) : request_(std::move(request)) {}

  const std::string& machine() const { return request_.machine; }
  int64_t input_taken() const { return input_taken_; }
  bool is_joined() const { return joined_; }
  // -1 between connections.
  int descriptor() const { return client_ ? client_->descriptor() : -1; }

  // Connects if it is time to. Returns how long until it is, if it has no connection.
  std::optional<Millis> keep_connected(BootTime now);
  // Call when the descriptor is readable. Each message is given once. An error is for good.
  Result<std::optional<FromTasks>> receive(BootTime now);
  void signal(int number) { signals_.push_back(number); }
  // Sends whatever is new, and acknowledges what was received.
  void speak(const ToolState& state, BootTime now);

 private:
  void drop(BootTime now);
  // Returns how many of the state's letters have been dealt with once the message is sent.
  size_t add_letters(const ToolState& state, ToTasks& message) const;

  // What the present connection has been told.
  struct Told {
    int64_t acknowledged = 0;
    int64_t input = 0;
    bool input_ends = false;
    bool cancelled = false;
    std::optional<TerminalSize> terminal;
    size_t elsewhere = 0;
    size_t letters = 0;
    bool abort = false;
  };

  OpenStream request_;
  std::optional<Client> client_;
  bool joined_ = false;  // the shepherd has answered on this connection
  Told told_;
  std::vector<int> signals_;
  int64_t last_serial_ = 0;
  int64_t input_taken_ = 0;
  BootTime next_attempt_{};
  Millis pause_{0};
};

}  // namespace allot::tools
