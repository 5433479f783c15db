// The negotiator's record of join tokens and of the daemons that joined with them.
#pragma once

#include <functional>

#include "schema/daemon/membership_format.h"
#include "schema/pool/address.h"
#include "schema/pool/pool_folder.h"
#include "schema/proto/membership.h"

namespace allot::negotiator {

// Each change is on disk before it returns, and one that fails changes nothing. Only digests of secrets are stored.
class MemberFile {
 public:
  // Is given the file's new contents before the disk is, and may refuse them.
  using Keep = std::function<Status(std::string_view)>;

  static Result<MemberFile> open(const PoolFolder& folder, Keep keep = {});

  // The token's address is left for the caller.
  Result<JoinToken> invite(const Invitation& invitation, WallTime expires, WallTime now);
  // Returns the new member's certificates. A name has one holder, until that is revoked or expires.
  Result<std::string> admit(const JoinRequest& request, const std::string& from_host, WallTime now);
  // Returns those that it revoked.
  Result<std::vector<PoolMember>> revoke(const RevokeMembers& request, WallTime now);

  const std::vector<PoolMember>& members() const { return file_.members; }
  Revocations revocations() const;

 private:
  MemberFile(PoolFolder folder, MembersFile file, Keep keep)
      : folder_(std::move(folder)), file_(std::move(file)), keep_(std::move(keep)) {}

  bool runs_in_own_folder(Role role, const std::string& name) const;
  MembersFile without_expired(WallTime now) const;
  Status store(MembersFile file);

  PoolFolder folder_;
  MembersFile file_;
  Keep keep_;
};

}  // namespace allot::negotiator
