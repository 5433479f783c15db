// Asks every agent what `allot doctor` wants to know, and gathers the answers. The core has no part in it.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "schema/net/connection.h"
#include "schema/net/event_loop.h"
#include "schema/proto/agent_link.h"

namespace allot::negotiator {

class Inspector {
 public:
  using Links = std::map<std::string, net::ConnectionPtr>;
  using Done = std::function<void(const PoolInspection&)>;

  Inspector(net::EventLoop& loop, std::string state_folder, const Links& agents, const Links& submitters)
      : loop_(loop), state_folder_(std::move(state_folder)), agents_(agents), submitters_(submitters) {}

  void inspect(InspectHosts request, Done done);
  // Returns whether the message was for it alone.
  bool on_message(const std::string& agent, const FromAgent& message);

 private:
  struct Round {
    explicit Round(net::EventLoop& loop) : patience(loop) {}

    PoolInspection found;
    std::set<std::string> awaited;
    WallTime asked;
    Done done;
    net::Timer patience;
  };

  void finish(uint64_t serial);

  net::EventLoop& loop_;
  std::string state_folder_;
  const Links& agents_;
  const Links& submitters_;
  std::set<std::string> able_;  // the agents that are of a release which answers
  std::map<uint64_t, Round> rounds_;
  uint64_t last_serial_ = 0;
};

}  // namespace allot::negotiator
