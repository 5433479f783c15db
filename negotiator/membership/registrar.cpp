#include "negotiator/membership/registrar.h"

#include "schema/base/clock.h"
#include "schema/daemon/greeting.h"
#include "schema/daemon/log.h"

namespace allot::negotiator {
namespace {

constexpr Seconds kLongestTokenLifetime = std::chrono::hours(24 * 366);

Status check_pool_owner(const Caller& caller) {
  if (caller.owner && !caller.relayed) return {};
  return fail("only root or the pool's owner, on the head or a login node, may manage the pool's members");
}

}  // namespace

Registrar::Registrar(MemberFile members, PeerListener& listener, Address advertised)
    : members_(std::move(members)), listener_(listener), advertised_(std::move(advertised)) {
  publish_revocations();
}

void Registrar::serve_join(const net::LinkPtr& link) {
  link->receive_one(kOpeningPatience, [this, weak = std::weak_ptr(link)](const Result<std::string_view>& frame) {
    if (!frame) return;
    const net::LinkPtr joiner = weak.lock();
    const JoinRequest request = wire::decode<JoinRequest>(*frame).value_or(JoinRequest{});
    const auto certificates = members_.admit(request, joiner->remote_host(), read_clocks().wall);
    if (certificates) {
      log::info("the {} {} joined from {}", role_in_words(request.role), request.name, joiner->remote_host());
      joiner->send_message(JoinReply{.certificates = *certificates});
      publish_revocations();
    } else {
      listener_.note_refusal(joiner->remote_host(), certificates.error());
      joiner->send_message(JoinReply{.refusal = certificates.error().message});
    }
    joiner->close_after_sending();
  });
}

void Registrar::serve_revocations(const net::LinkPtr& link) {
  std::erase_if(followers_, [](const auto& follower) { return follower.expired(); });
  followers_.push_back(link);
  link->start({});
  link->send_message(published_);
}

std::optional<Answer> Registrar::answer(const Caller& caller, const Call& call) {
  Result<std::string> body;
  if (call.method == CreateJoinToken::kMessageName) {
    body = create_token(caller, call);
  } else if (call.method == RevokeMembers::kMessageName) {
    body = revoke(caller, call);
  } else if (call.method == ListPoolMembers::kMessageName) {
    body = wire::encode(PoolMembers{members_.members()});
  } else {
    return std::nullopt;
  }
  if (!body) return Answer{.refusal = Refusal{body.error().message, body.error().retry_may_help}};
  return Answer{.body = *std::move(body)};
}

Result<std::string> Registrar::create_token(const Caller& caller, const Call& call) {
  ALLOT_TRY(check_pool_owner(caller));
  const auto request = wire::decode<CreateJoinToken>(call.body);
  if (!request) return fail("the request is malformed");
  if (request->lifetime <= Seconds{0} || request->lifetime > kLongestTokenLifetime) {
    return fail("a token must last from one second to a year");
  }
  const WallTime now = read_clocks().wall;
  const WallTime expires = now + request->lifetime;
  ALLOT_ASSIGN(JoinToken token, members_.invite(request->invitation, expires, now));
  token.negotiator = advertised_;
  for (const std::string& head : listener_.heads()) {
    if (const auto address = parse_address(head); address && head != advertised_.text())
      token.standbys.push_back(*address);
  }
  log::info("{} made a join token for the role of {}", caller.user, role_in_words(token.role));
  return wire::encode(IssuedJoinToken{token.text(), expires, !advertised_.is_loopback()});
}

Result<std::string> Registrar::revoke(const Caller& caller, const Call& call) {
  ALLOT_TRY(check_pool_owner(caller));
  const auto request = wire::decode<RevokeMembers>(call.body);
  if (!request) return fail("the request is malformed");
  ALLOT_ASSIGN(const auto revoked, members_.revoke(*request, read_clocks().wall));
  for (const PoolMember& member : revoked) {
    log::info("{} revoked the {} {}", caller.user, role_in_words(member.role), member.name);
  }
  publish_revocations();
  return wire::encode(PoolMembers{revoked});
}

void Registrar::publish_revocations() {
  std::set<std::string> serials;
  for (const PoolMember& member : members_.members()) serials.insert(member.serial);
  listener_.set_members(std::move(serials));
  Revocations current = members_.revocations();
  if (current == published_) return;
  published_ = std::move(current);
  listener_.set_revoked(published_.serials);
  for (const auto& follower : followers_) {
    if (const net::LinkPtr link = follower.lock()) link->send_message(published_);
  }
}

}  // namespace allot::negotiator
