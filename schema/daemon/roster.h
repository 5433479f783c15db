// The negotiator's record of join tokens and of the daemons that joined with them.
#pragma once

#include "schema/address.h"
#include "schema/pool_folder.h"
#include "schema/proto/membership.h"

namespace allot {

inline constexpr int kMembershipFormat = 1;

// Each change is on disk before it returns, and one that fails changes nothing. Only digests of secrets are stored.
class Roster {
 public:
  static Result<Roster> open(const PoolFolder& folder);

  // The token's address is left for the caller.
  Result<JoinToken> invite(const Invitation& invitation, WallTime expires, WallTime now);
  // Returns the new member's certificates. A name has one holder, until that is revoked or expires.
  Result<std::string> admit(const JoinRequest& request, const std::string& from_host, WallTime now);
  // Returns those that it revoked.
  Result<std::vector<PoolMember>> revoke(const RevokeMembers& request, WallTime now);

  const std::vector<PoolMember>& members() const { return file_.members; }
  Revocations revocations() const;

 private:
  Roster(PoolFolder folder, MembersFile file) : folder_(std::move(folder)), file_(std::move(file)) {}

  bool runs_in_own_folder(Role role, const std::string& name) const;
  MembersFile without_expired(WallTime now) const;
  Status store(MembersFile file);

  PoolFolder folder_;
  MembersFile file_;
};

// Why a file of membership that reads as `format` cannot be used. A file that did not decode has format 0.
Status check_membership_format(const std::string& path, int format);

}  // namespace allot
