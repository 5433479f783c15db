// A shepherd's end of one step's PMI server.
#pragma once

#include <optional>
#include <vector>

#include "startd_agent/shepherd/launcher.h"
#include "startd_agent/shepherd/tool_line.h"

namespace allot::agent {

// Carries letters between the server and the step's tool, and tells the tool when ranks join and when one is lost.
// Unless start() is called, it does nothing.
class PmiLink {
 public:
  explicit PmiLink(ToolLine& tool) : tool_(tool) {}

  // Returns a socket for each task of the setup's share.
  Result<std::vector<posix::Descriptor>> start(Launcher& launcher, MpiType type, PmiSetup setup, const Variables& step);
  // The server then ends.
  void close() { server_ = {}; }

  // A letter that has come before is dropped. One that comes before the start is kept for it.
  void deliver(const Letter& letter);
  // For a task that has ended of itself.
  void on_exit(int task, const Outcome& outcome);

  void watch(PollSet& polls) const;
  void serve(const PollSet& polls);

 private:
  enum class Rank { outside, joined, finalized };

  void hear_server();
  void set_rank(int task, Rank state);

  ToolLine& tool_;
  Link server_;
  StepShare share_;
  std::vector<Rank> ranks_;  // by task; empty before the start
  std::vector<std::string> early_letters_;
  int64_t last_letter_ = 0;
  bool told_of_joining_ = false;
  bool told_of_loss_ = false;
};

}  // namespace allot::agent
