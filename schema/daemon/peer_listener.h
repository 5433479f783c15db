// Lets peers in: TLS, the Hello, then a check of role, purpose and revocation.
#pragma once

#include <map>
#include <set>

#include "schema/net/tcp.h"
#include "schema/net/tls.h"

namespace allot {

// Connections that are not yet let in: from one address, which may be a whole site's, and from all.
inline constexpr size_t kMaxOpeningPerHost = 4096;
inline constexpr size_t kMaxOpening = 8192;
// Open links of one certificate. An agent has one or two for each job that is attached or moving files.
inline constexpr size_t kMaxLinksPerPeer = 4096;
// Those of a login node or a submit daemon, which has one for each command and a limit for each user.
inline constexpr size_t kMaxLinksForUsers = 65536;

// Whether a daemon of the role `own` talks to a peer of the role `theirs` for this purpose.
bool lets_in(Role own, Role theirs, LinkPurpose purpose);

// It must outlive the loop's run.
class PeerListener {
 public:
  using OnEntered = std::function<void(const net::LinkPtr&, LinkPurpose)>;

  PeerListener(net::EventLoop& loop, net::Tls tls, Role own_role, posix::Descriptor socket, OnEntered on_entered);

  // Severs the links of these certificates, and lets them in no more.
  void set_revoked(const std::vector<std::string>& serials);
  // From now on a peer that joined must be one of these, so that a lost or restored file of members lets no stranger
  // in.
  void set_members(std::set<std::string> serials) { members_ = std::move(serials); }
  // What an elected negotiator tells those that dial it. If there is a new head, it has every peer dial again.
  void set_heads(int64_t term, std::vector<std::string> heads);
  const std::vector<std::string>& heads() const { return heads_; }
  // Logs it, unless many have been logged lately.
  void note_refusal(const std::string& host, const Error& why);

 private:
  void accepted(posix::Descriptor socket);
  void opening_ended(const std::string& host);
  void greeted(const net::LinkPtr& link, std::string_view frame);
  Status check(const net::Peer& peer, const std::optional<Hello>& hello) const;

  net::EventLoop& loop_;
  net::Tls tls_;
  net::WorkLine handshakes_;
  Role own_role_;
  OnEntered on_entered_;
  net::Listener listener_;
  std::set<std::string> revoked_;
  std::optional<std::set<std::string>> members_;
  std::map<std::string, std::map<uint64_t, std::weak_ptr<net::Link>>> links_by_serial_;
  uint64_t entered_ = 0;
  int64_t term_ = 0;
  std::vector<std::string> heads_;
  std::map<std::string, size_t> opening_by_host_;
  size_t opening_ = 0;
  std::set<std::string> noted_;
  BootTime noted_since_{};
};

}  // namespace allot
