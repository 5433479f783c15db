#include "schema/daemon/running_daemon.h"

#include <csignal>

#include "schema/daemon/greeting.h"
#include "schema/daemon/log.h"
#include "schema/daemon/membership_format.h"
#include "schema/daemon/peer_listener.h"
#include "schema/daemon/placement.h"
#include "schema/daemon/redialler.h"
#include "schema/daemon/tool_listener.h"
#include "schema/posix/files.h"
#include "schema/proto/membership.h"
#include "schema/wire/answer.h"

namespace allot {
namespace {

class RunningDaemon final : public Daemon {
 public:
  RunningDaemon(PoolFolder folder, Identity identity, DaemonOptions options, std::function<void()> on_ready,
                int64_t term)
      : folder_(std::move(folder)),
        identity_(std::move(identity)),
        label_(daemon_label(identity_.self.role, identity_.self.name)),
        options_(std::move(options)),
        on_ready_(std::move(on_ready)),
        term_(term) {
    const auto chosen = chosen_listen_address(folder_);
    spans_machines_ = has_joined(folder_) || !chosen || (*chosen && !(*chosen)->is_loopback());
  }

  net::EventLoop& loop() override { return loop_; }
  const std::string& name() const override { return identity_.self.name; }
  const net::Peer& self() const override { return identity_.self; }
  const PoolFolder& folder() const override { return folder_; }
  const std::string& label() const override { return label_; }
  bool spans_machines() const override { return spans_machines_; }

  std::optional<std::string> option(std::string_view name) const override {
    const auto given = options_.find(name);
    if (given == options_.end()) return std::nullopt;
    return given->second;
  }

  Result<std::string> listen_for_peers(OnPeer on_peer, OnMemberLink on_member_link) override {
    const Role role = identity_.self.role;
    ALLOT_ASSIGN(PeerSocket opened, open_peer_socket(folder_, role));
    peer_listener_.emplace(loop_, identity_.tls, role, std::move(opened.socket),
                           [on_peer = std::move(on_peer), on_member_link = std::move(on_member_link)](
                               const net::LinkPtr& link, LinkPurpose purpose) {
                             if (purpose == LinkPurpose::session) return on_peer(link);
                             on_member_link(link, purpose);
                           });
    if (role != Role::negotiator) ALLOT_TRY(follow_revocations());
    log::info("listening for peers on {}", opened.advertised.text());
    return opened.advertised.text();
  }

  PeerListener& peer_listener() override { return *peer_listener_; }

  Status listen_for_tools(OnTool on_tool) override {
    ALLOT_ASSIGN(posix::Descriptor socket, posix::listen_unix(folder_.socket(label_)));
    tool_listener_.emplace(loop_, std::move(socket), std::move(on_tool));
    return {};
  }

  void dial_negotiator(OnPeer on_connected, std::function<void()> on_failed) override {
    session_dialler_.emplace(loop_, identity_.tls, folder_, LinkPurpose::session, std::move(on_connected),
                             std::move(on_failed), term_);
  }

  void dial_stream(OnDialled done) override {
    dial(loop_, identity_.tls, session_dialler_->reached(), Role::negotiator, LinkPurpose::stream,
         [done](const Result<net::LinkPtr>& link) {
           if (!link) return done(link.error());
           done(net::ConnectionPtr(*link));
         });
  }

  void dial_submitter(const std::string& address, OnDialled done) override {
    const auto parsed = parse_address(address);
    if (!parsed) return loop_.post([done, why = parsed.error()] { done(why); });
    dial(loop_, identity_.tls, *parsed, Role::submit, LinkPurpose::session, [done](const Result<net::LinkPtr>& link) {
      if (!link) return done(link.error());
      done(net::ConnectionPtr(*link));
    });
  }

  std::optional<Answer> answer(const Call& call) const override {
    if (!session_dialler_ || call.method != GetLinkState::kMessageName) return std::nullopt;
    return make_answer(session_dialler_->state());
  }

  void run(std::function<void()> on_terminate) override {
    if (!on_terminate) on_terminate = [this] { loop_.stop(); };
    loop_.on_signal(SIGTERM, on_terminate);
    loop_.on_signal(SIGINT, on_terminate);
    loop_.on_signal(SIGHUP, [this] { log::open(folder_.log_file(label_)); });
    on_ready_();
    loop_.run();
  }

 private:
  // The list is stored, so that a revoked agent stays out while the negotiator is away.
  Status follow_revocations() {
    const std::string path = state_path("revoked");
    if (posix::exists(path)) {
      ALLOT_ASSIGN(const std::string bytes, posix::read_file(path));
      revocations_ = wire::decode<Revocations>(bytes).value_or(Revocations{});
      ALLOT_TRY(check_membership_format(path, revocations_.format));
      peer_listener_->set_revoked(revocations_.serials);
    }
    revocation_dialler_.emplace(loop_, identity_.tls, folder_, LinkPurpose::revocations,
                                [this](const net::LinkPtr& link) {
                                  link->start({.on_frame = [this](std::string_view frame) { on_revocations(frame); }});
                                });
    return {};
  }

  void on_revocations(std::string_view frame) {
    auto list = wire::decode<Revocations>(frame);
    if (!list || list->serials == revocations_.serials) return;
    revocations_ = {kMembershipFormat, std::move(list->serials)};
    peer_listener_->set_revoked(revocations_.serials);
    if (const Status stored = posix::write_file_atomically(state_path("revoked"), wire::encode(revocations_));
        !stored) {
      log::warning("cannot store the list of revoked machines: {}", stored.error().message);
    }
  }

  net::EventLoop loop_;
  PoolFolder folder_;
  Identity identity_;
  std::string label_;
  DaemonOptions options_;
  std::function<void()> on_ready_;
  int64_t term_;
  bool spans_machines_ = false;
  Revocations revocations_;
  std::optional<PeerListener> peer_listener_;
  std::optional<ToolListener> tool_listener_;
  std::optional<Redialler> session_dialler_;
  std::optional<Redialler> revocation_dialler_;
};

}  // namespace

std::unique_ptr<Daemon> make_daemon(PoolFolder folder, Identity identity, DaemonOptions options,
                                    std::function<void()> on_ready, int64_t term) {
  return std::make_unique<RunningDaemon>(std::move(folder), std::move(identity), std::move(options),
                                         std::move(on_ready), term);
}

}  // namespace allot
