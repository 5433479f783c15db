// Many agents in one thread. Each has a real core, certificate and TLS link, and runs nothing.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>
#include <vector>

#include "schema/net/event_loop.h"
#include "schema/pool/pool_folder.h"

namespace allot::bench {

using Stopwatch = std::chrono::steady_clock;

// A job of kEndsAtOnce ends as it starts; any other runs until it is stopped.
inline constexpr std::string_view kEndsAtOnce = "/bin/true";
// Starts on this machine are counted apart.
inline constexpr std::string_view kProbeMachine = "probe";

class IdleAgents {
 public:
  IdleAgents(const PoolFolder& folder, const std::vector<std::string>& names);
  ~IdleAgents();

  std::atomic<int64_t> starts = 0;
  std::atomic<int64_t> probe_starts = 0;
  std::atomic<Stopwatch::time_point> last_probe_start;

 private:
  class Agent;

  net::EventLoop loop_;
  std::vector<std::unique_ptr<Agent>> agents_;
  std::thread thread_;
};

}  // namespace allot::bench
