// A shepherd's end of the stream to one tool, across as many connections as it takes.
#pragma once

#include <deque>
#include <optional>

#include "schema/proto/step.h"
#include "startd_agent/shepherd/link.h"

namespace allot::agent {

// Keeps each message until the tool acknowledges it, and sends it again on a new connection.
class ToolLine {
 public:
  void attach(Link link);
  void watch(PollSet& polls) const { link_.watch(polls); }
  void serve(const PollSet& polls) { link_.serve(polls); }

  std::optional<ToTasks> next_message();
  void send(FromTasks message);
  void report_input_taken(int64_t offset);

  bool is_connected() const { return link_.is_open(); }
  bool has_room() const;
  bool all_delivered() const { return unacknowledged_.empty(); }

 private:
  void transmit(const FromTasks& message);

  Link link_;
  std::deque<FromTasks> unacknowledged_;
  size_t unacknowledged_bytes_ = 0;
  int64_t last_serial_ = 0;
  int64_t input_taken_ = 0;
};

}  // namespace allot::agent
