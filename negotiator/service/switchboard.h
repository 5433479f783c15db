// Tells login nodes where the queues are, and makes the connections that need no decision of the core.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "schema/daemon/daemon.h"
#include "schema/daemon/stream_exchange.h"
#include "schema/proto/queues.h"

namespace allot::negotiator {

// It must outlive the loop's run.
class Switchboard {
 public:
  // The session of a machine's agent, or null.
  using FindAgent = std::function<net::ConnectionPtr(const std::string& machine)>;

  Switchboard(Daemon& daemon, FindAgent find_agent);

  void set_directory(QueueDirectory directory);
  void on_login_node(const net::ConnectionPtr& link);
  // Either end of a step's stream between two machines of a job whose submit daemon is away.
  void on_stream(const net::ConnectionPtr& agent);
  // Makes a call with the rights that this user has at the submit daemon, and no others.
  void ask_as(const Caller& caller, const Call& call, std::function<void(const Answer&)> reply);

 private:
  void on_stream_opening(const net::ConnectionPtr& agent, std::string_view frame);

  Daemon& daemon_;
  FindAgent find_agent_;
  QueueDirectory directory_;
  std::set<net::ConnectionPtr> login_nodes_;
  StreamExchange streams_;
};

}  // namespace allot::negotiator
