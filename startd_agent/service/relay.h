// An agent's connections to submit daemons, for its jobs' calls, files and streams.
#pragma once

#include <map>
#include <string>

#include "schema/daemon/daemon.h"
#include "schema/proto/channel.h"
#include "startd_agent/service/shepherds.h"

namespace allot::agent {

// A job's srun reaches this machine's shepherd directly, so steps here do not need the submit daemon.
class Relay {
 public:
  // Tells whether the agent still has a claim of that submit daemon.
  using IsNeeded = std::function<bool(const std::string& submitter)>;

  Relay(Daemon& daemon, Shepherds& shepherds, IsNeeded is_needed)
      : daemon_(daemon), shepherds_(shepherds), is_needed_(std::move(is_needed)) {}

  void set_address(const std::string& submitter, const std::string& address);
  // Keeps a connection on which the submit daemon can ask for streams.
  void await_streams(const std::string& submitter);
  void on_tool(const net::ConnectionPtr& tool, const Caller& caller);

 private:
  struct Submitter {
    net::Timer retry;
    std::string address;
    net::ConnectionPtr awaiting;
    bool dialling = false;
    Millis pause{0};
  };

  Submitter& submitter_named(const std::string& name);
  void dial(const std::string& submitter, Daemon::OnDialled done);
  void await_again(const std::string& submitter);
  void offer_stream(const std::string& submitter, const StreamWanted& wanted);
  void on_call(const net::ConnectionPtr& tool, const Caller& caller, std::string_view frame);
  void relay_calls(const net::ConnectionPtr& tool, const Claim& claim, std::string first_call);
  void join_to_shepherd(const net::ConnectionPtr& connection, const OpenStream& stream);

  Daemon& daemon_;
  Shepherds& shepherds_;
  IsNeeded is_needed_;
  std::map<std::string, Submitter> submitters_;
};

}  // namespace allot::agent
