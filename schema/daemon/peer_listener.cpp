#include "schema/daemon/peer_listener.h"

#include <algorithm>
#include <thread>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/daemon/greeting.h"
#include "schema/daemon/log.h"
#include "schema/pool/pool_folder.h"

namespace allot {
namespace {

constexpr unsigned kMostHandshakeThreads = 16;

}  // namespace

bool lets_in(Role own, Role theirs, LinkPurpose purpose) {
  switch (purpose) {
    case LinkPurpose::session:
      return theirs != Role::none && (theirs != Role::negotiator || own == Role::submit);
    case LinkPurpose::stream:
      return own == Role::negotiator && theirs == Role::agent;
    case LinkPurpose::join:
      return own == Role::negotiator && theirs == Role::none;
    case LinkPurpose::revocations:
      return own == Role::negotiator && theirs == Role::submit;
  }
  return false;
}

PeerListener::PeerListener(net::EventLoop& loop, net::Tls tls, Role own_role, posix::Descriptor socket,
                           OnEntered on_entered)
    : loop_(loop),
      tls_(std::move(tls)),
      handshakes_(loop, std::clamp(std::thread::hardware_concurrency() / 2, 1U, kMostHandshakeThreads)),
      own_role_(own_role),
      on_entered_(std::move(on_entered)),
      listener_(loop, std::move(socket), [this](posix::Descriptor next) { accepted(std::move(next)); }) {}

void PeerListener::set_revoked(const std::vector<std::string>& serials) {
  revoked_ = {serials.begin(), serials.end()};
  for (const auto& [serial, links] : links_by_serial_) {
    if (!revoked_.contains(serial)) continue;
    for (const auto& [key, weak] : links) {
      if (const net::LinkPtr link = weak.lock()) link->sever(fail("its certificate was revoked"));
    }
  }
}

void PeerListener::set_heads(int64_t term, std::vector<std::string> heads) {
  const bool has_new = std::ranges::any_of(heads, [&](const std::string& head) { return !contains(heads_, head); });
  term_ = term;
  heads_ = std::move(heads);
  if (!has_new) return;
  for (const auto& [serial, links] : links_by_serial_) {
    for (const auto& [key, weak] : links) {
      if (const net::LinkPtr link = weak.lock()) link->sever(fail("it is to be told of a new head"));
    }
  }
}

void PeerListener::accepted(posix::Descriptor socket) {
  const std::string host = net::remote_address(socket.get()).host;
  if (opening_ >= kMaxOpening || opening_by_host_[host] >= kMaxOpeningPerHost) {
    return note_refusal(host, fail("too many connections are being opened at once"));
  }
  ++opening_;
  ++opening_by_host_[host];
  net::tune_tcp(socket.get());
  tls_.accept(loop_, handshakes_, std::move(socket), kOpeningPatience,
              [this, host](const Result<net::LinkPtr>& secured) {
                if (!secured) {
                  opening_ended(host);
                  return note_refusal(host, secured.error());
                }
                const net::LinkPtr& link = *secured;
                // A stranger counts as opening for as long as it stays.
                const bool stranger = link->peer().role == Role::none;
                if (stranger) link->when_gone([this, host] { opening_ended(host); });
                link->set_max_frame_bytes(kMaxOpeningFrameBytes);
                link->receive_one(kOpeningPatience,
                                  [=, this, weak = std::weak_ptr(link)](const Result<std::string_view>& frame) {
                                    if (!stranger) opening_ended(host);
                                    if (!frame) return note_refusal(host, frame.error());
                                    greeted(weak.lock(), *frame);
                                  });
              });
}

void PeerListener::opening_ended(const std::string& host) {
  --opening_;
  if (--opening_by_host_[host] == 0) opening_by_host_.erase(host);
}

void PeerListener::greeted(const net::LinkPtr& link, std::string_view frame) {
  const auto hello = wire::decode<Hello>(frame);
  Hello reply = own_hello(hello ? hello->purpose : LinkPurpose::session);
  if (const Status welcome = check(link->peer(), hello); !welcome) {
    note_refusal(link->remote_host(), welcome.error());
    reply.refusal = welcome.error().message;
    link->send_message(reply);
    return link->close_after_sending();
  }
  reply.term = term_;
  reply.heads = heads_;
  link->send_message(reply);
  if (link->peer().role != Role::none) {
    link->set_max_frame_bytes(posix::kMaxFrameBytes);
    if (hello) link->set_release(hello->release.substr(0, 40));
    // An agent may leave a submit daemon's output unread for as long as its job does.
    if (own_role_ == Role::negotiator) link->give_up_after(std::chrono::minutes(1));
    if (own_role_ == Role::negotiator && reply.purpose == LinkPurpose::session && hello && hello->reads_pieces) {
      link->send_repeats_once();
    }
    links_by_serial_[link->peer().serial][++entered_] = link;
    link->when_gone([this, serial = link->peer().serial, key = entered_] {
      auto& links = links_by_serial_[serial];
      links.erase(key);
      if (links.empty()) links_by_serial_.erase(serial);
    });
  }
  on_entered_(link, reply.purpose);
}

Status PeerListener::check(const net::Peer& peer, const std::optional<Hello>& hello) const {
  if (!hello) return fail("the greeting is malformed");
  ALLOT_TRY(check_protocol(*hello));
  if (!lets_in(own_role_, peer.role, hello->purpose)) {
    if (peer.role == Role::none) return fail("a certificate of this pool is needed: run `allot join`");
    return fail("the {} {} has no such business with the {}", role_in_words(peer.role), peer.name,
                role_in_words(own_role_));
  }
  // Every head's submit daemon has the same name, and only the one of this term has the whole queue.
  if (own_role_ == Role::negotiator && peer.role == Role::submit && !peer.joined &&
      hello->purpose == LinkPurpose::session && hello->term != term_) {
    return fail("the submit daemon {} is not that of the active head; restart it if HEAD_ETCD has changed", peer.name);
  }
  if (revoked_.contains(peer.serial)) {
    return fail("the {} {} has been revoked: it needs a new token, and `allot join`", role_in_words(peer.role),
                peer.name);
  }
  if (peer.joined && members_ && !members_->contains(peer.serial)) {
    return fail("the negotiator has no record of the {} {}: it needs a new token, and `allot join`",
                role_in_words(peer.role), peer.name);
  }
  const auto links = links_by_serial_.find(peer.serial);
  const size_t most = peer.role == Role::agent ? kMaxLinksPerPeer : kMaxLinksForUsers;
  if (links != links_by_serial_.end() && links->second.size() >= most) {
    return fail("{} has {} connections open, which is the limit", peer.name, most);
  }
  return {};
}

// Strangers must not be able to fill the disk through the log.
void PeerListener::note_refusal(const std::string& host, const Error& why) {
  constexpr size_t kNotesInAMinute = 20;
  if (const BootTime now = read_clocks().boot; now - noted_since_ > std::chrono::minutes(1)) {
    noted_.clear();
    noted_since_ = now;
  }
  if (noted_.size() < kNotesInAMinute && noted_.insert(host + why.message).second) {
    log::warning("refused a connection from {}: {}", host, why.message);
  }
}

}  // namespace allot
