// An agent's connections to submit daemons, for its jobs' calls, files and streams.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "schema/daemon/daemon.h"
#include "schema/daemon/queue_link.h"
#include "schema/proto/channel.h"
#include "startd_agent/service/shepherds.h"

namespace allot::agent {

// A job's srun reaches this machine's shepherd directly, and another machine's through the submit daemon or, while
// that is away, through the negotiator. A caller who has no job here is a guest of the head's submit daemon.
class Relay {
 public:
  // Tells whether the agent still has a claim of that submit daemon.
  using IsNeeded = std::function<bool(const std::string& submitter)>;

  Relay(Daemon& daemon, Shepherds& shepherds, IsNeeded is_needed)
      : daemon_(daemon), shepherds_(shepherds), is_needed_(std::move(is_needed)) {}

  void set_address(const std::string& submitter, const std::string& address);
  void set_home(const std::string& submitter) { home_ = submitter; }
  // Keeps a connection on which the submit daemon can ask for streams.
  void await_streams(const std::string& submitter);
  void on_tool(const net::ConnectionPtr& tool, const Caller& caller);
  // The negotiator asks for a stream on behalf of another machine.
  void offer_to_negotiator(const StreamWanted& wanted);

 private:
  struct Submitter {
    net::Timer retry;
    net::ConnectionPtr awaiting;
    bool dialling = false;
    Millis pause{0};
    std::vector<std::weak_ptr<net::Connection>> streams;  // from an srun here to other machines
    QueueLinks links;                                     // all that lead to it, those too
  };

  Submitter& submitter_named(const std::string& name);
  void dial(const std::string& submitter, Daemon::OnDialled done);
  void await_again(const std::string& submitter);
  void offer_stream(const std::string& submitter, const StreamWanted& wanted);
  void on_call(const net::ConnectionPtr& tool, const Caller& caller, std::string_view frame);
  void relay_guest(const net::ConnectionPtr& tool, const Caller& caller, std::string first_call);
  void relay_calls(const net::ConnectionPtr& tool, const std::string& submitter, RelayCalls opening,
                   std::string first_call);
  void relay_stream(const net::ConnectionPtr& tool, const Claim& claim, const OpenStream& stream);
  static void cut_streams(Submitter& submitter);
  void stream_through_negotiator(const net::ConnectionPtr& tool, const OpenStream& stream);
  void join_to_shepherd(const net::ConnectionPtr& connection, const OpenStream& stream);

  Daemon& daemon_;
  Shepherds& shepherds_;
  IsNeeded is_needed_;
  std::map<std::string, Submitter> submitters_;
  std::string home_;
};

}  // namespace allot::agent
