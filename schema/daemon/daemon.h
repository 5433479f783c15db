// What the three daemons share: a locked state folder, an identity in the pool, and their ways in and out.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "schema/net/connection.h"
#include "schema/net/event_loop.h"
#include "schema/pool/pool_folder.h"
#include "schema/proto/call.h"
#include "schema/proto/session.h"

namespace allot {

class PeerListener;
class Succession;
namespace net {
class Link;
}

// Callbacks run on the loop. Each that is given a connection must start() or close() it. A TLS connection has passed
// the version handshake, and its peer() is vouched for by the pool's authority. One that dialled in is not revoked.
class Daemon {
 public:
  using OnPeer = std::function<void(net::ConnectionPtr)>;
  using OnMemberLink = std::function<void(const std::shared_ptr<net::Link>&, LinkPurpose)>;
  using OnTool = std::function<void(net::ConnectionPtr, Caller)>;
  using OnDialled = std::function<void(Result<net::ConnectionPtr>)>;

  virtual ~Daemon() = default;

  virtual net::EventLoop& loop() = 0;
  // As in its certificate.
  virtual const std::string& name() const = 0;
  virtual const net::Peer& self() const = 0;
  virtual const PoolFolder& folder() const = 0;
  // "negotiator", "submitd" or "agent-NAME".
  virtual const std::string& label() const = 0;
  // A file in its private state folder. `allot backup` copies the databases there, whose names end in ".db".
  std::string state_path(std::string_view file) const { return folder().state(label()) + "/" + std::string(file); }
  // The value of --config, or of one of the daemon's own options. A flag that was given has an empty value.
  virtual std::optional<std::string> option(std::string_view name) const = 0;
  // The pool listens beyond loopback, or this daemon joined it from another folder.
  virtual bool spans_machines() const = 0;

  // Listens for TLS, and returns the HOST:PORT at which peers reach it. `on_peer` is given daemons of any
  // role. Only the negotiator lets in links that join the pool, follow its revocations or carry a stream, and those go
  // to `on_member_link`.
  virtual Result<std::string> listen_for_peers(OnPeer on_peer, OnMemberLink on_member_link = {}) = 0;
  // Once it listens.
  virtual PeerListener& peer_listener() = 0;
  // Listens on folder().socket(label()).
  virtual Status listen_for_tools(OnTool on_tool) = 0;
  // Keeps one connection to the negotiator: whenever it closes, from either end, another is dialled with back-off.
  virtual void dial_negotiator(OnPeer on_connected, std::function<void()> on_failed = {}) = 0;
  // Dials the negotiator once more, where dial_negotiator() last reached it, for LinkPurpose::stream.
  virtual void dial_stream(OnDialled done) = 0;
  // Dials a submit daemon once. The caller checks peer().name.
  virtual void dial_submitter(const std::string& address, OnDialled done) = 0;

  // Answers the call that asks about its link to the negotiator. Absent for any other.
  virtual std::optional<Answer> answer(const Call& call) const = 0;

  // Tells `allot up` or systemd that it has started, then runs the loop until loop().stop(). SIGTERM and SIGINT call
  // `on_terminate`, which by default stops the loop. SIGHUP reopens the log.
  virtual void run(std::function<void()> on_terminate = {}) = 0;
};

// One of a daemon's options, beside --dir, --name, --config and those for joining.
struct DaemonOption {
  std::string name;
  std::string value_name;  // empty for a flag
  std::string help;
};

// A daemon's whole main(). `serve` builds the service and calls Daemon::run; its error is logged and shown by
// `allot up`. SIGPIPE is ignored, the umask is 077, and the limit on open files is raised as far as it goes.
int daemon_main(Role role, int argc, char** argv, const std::function<Status(Daemon&)>& serve,
                const std::vector<DaemonOption>& own_options = {}, Succession* succession = nullptr);

}  // namespace allot
