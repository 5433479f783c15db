// The negotiator's side of membership: it answers joins and admins' calls, and spreads revocations.
#pragma once

#include "negotiator/membership/member_file.h"
#include "schema/daemon/peer_listener.h"
#include "schema/proto/call.h"

namespace allot::negotiator {

// It must outlive the loop's run.
class Registrar {
 public:
  Registrar(MemberFile members, PeerListener& listener, Address advertised);

  void serve_join(const net::LinkPtr& link);
  // Sends a submit daemon the revocations, now and at each change.
  void serve_revocations(const net::LinkPtr& link);
  // Absent for a call that is not about membership.
  std::optional<Answer> answer(const Caller& caller, const Call& call);

 private:
  Result<std::string> create_token(const Caller& caller, const Call& call);
  Result<std::string> revoke(const Caller& caller, const Call& call);
  void publish_revocations();

  MemberFile members_;
  PeerListener& listener_;
  Address advertised_;
  Revocations published_;
  std::vector<std::weak_ptr<net::Link>> followers_;
};

}  // namespace allot::negotiator
