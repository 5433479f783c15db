#include "negotiator/membership/member_file.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/daemon/identity.h"
#include "schema/net/certificates.h"
#include "schema/posix/files.h"
#include "schema/store/state_file.h"

namespace allot::negotiator {
namespace {

std::string members_file(const PoolFolder& folder) {
  return folder.state("negotiator") + "/members";
}

Status check_member_name(const std::string& name) {
  if (is_daemon_name(name)) return {};
  return fail("'{}' cannot name a machine: use up to 64 letters, digits, '.', '-' and '_'", printable(name));
}

Status check_invited(const Invitation& invitation, const JoinRequest& request) {
  if (invitation.role != request.role) {
    return fail("the token admits only the role of {}", role_in_words(invitation.role));
  }
  if (!invitation.name.empty() && invitation.name != request.name) {
    return fail("the token admits only the name {}: join with --name {}", invitation.name, invitation.name);
  }
  return check_member_name(request.name);
}

}  // namespace

Result<MemberFile> MemberFile::open(const PoolFolder& folder, Keep keep) {
  const std::string path = members_file(folder);
  const allot::store::StateFile stored(path);
  MembersFile file{.format = kMembershipFormat};
  if (posix::exists(path)) {
    ALLOT_ASSIGN(const std::string bytes, posix::read_file(path));
    file = wire::decode<MembersFile>(bytes).value_or(MembersFile{});
    if (file.format < 1) return stored.damaged("it cannot be read");
    ALLOT_TRY(check_membership_format(path, file.format));
  } else if (stored.is_expected()) {
    return stored.damaged("it is missing");
  }
  stored.accept();
  return MemberFile(folder, std::move(file), std::move(keep));
}

Result<JoinToken> MemberFile::invite(const Invitation& invitation, WallTime expires, WallTime now) {
  if (invitation.role != Role::agent && program_role(invitation.role) != Role::submit) {
    return fail("only an agent, a login node or a submit daemon can join");
  }
  if (!invitation.name.empty()) ALLOT_TRY(check_member_name(invitation.name));
  ALLOT_ASSIGN(const std::string authority, posix::read_file(authority_file(folder_)));
  JoinToken token{.role = invitation.role, .secret = net::random_secret()};
  ALLOT_ASSIGN(token.authority_digest, net::authority_digest(authority));
  MembersFile changed = without_expired(now);
  changed.tokens.push_back({net::digest_of(token.secret), invitation, expires});
  ALLOT_TRY(store(std::move(changed)));
  return token;
}

Result<std::string> MemberFile::admit(const JoinRequest& request, const std::string& from_host, WallTime now) {
  MembersFile changed = without_expired(now);
  const auto token = std::ranges::find(changed.tokens, net::digest_of(request.secret), &StoredJoinToken::secret_digest);
  if (token == changed.tokens.end()) {
    return fail("the token has expired, was withdrawn or is mistyped: get another with `allot invite`");
  }
  const Invitation& invitation = token->invitation;
  ALLOT_TRY(check_invited(invitation, request));

  PoolMember member{.role = request.role,
                    .name = request.name,
                    .key_digest = net::digest_of(request.public_key),
                    .joined_from = from_host,
                    .joined = now};
  if (invitation.membership) member.expires = now + *invitation.membership;
  bool is_retry = false;
  for (PoolMember& other : changed.members) {
    if (other.revoked || other.role != member.role || !iequals(other.name, member.name)) continue;
    if (other.key_digest != member.key_digest) {
      return fail("the {} {} has joined already: choose another --name, or run `allot revoke {}` first",
                  role_in_words(other.role), other.name, other.name);
    }
    other.revoked = now;
    is_retry = true;
  }
  if (runs_in_own_folder(member.role, member.name)) {
    return fail("the {} {} runs beside the negotiator: choose another --name", role_in_words(member.role), member.name);
  }
  if (!is_retry && invitation.uses && token->used++ >= *invitation.uses) {
    return fail("the token is used up: get another with `allot invite`");
  }

  ALLOT_ASSIGN(const std::string authority, posix::read_file(authority_file(folder_)));
  ALLOT_ASSIGN(net::Certified certified,
               net::certify(authority, request.public_key, member.role, member.name, member.expires, /*joined=*/true));
  member.serial = certified.serial;
  changed.members.push_back(std::move(member));
  ALLOT_TRY(store(std::move(changed)));
  return std::move(certified.certificates);
}

Result<std::vector<PoolMember>> MemberFile::revoke(const RevokeMembers& request, WallTime now) {
  MembersFile changed = without_expired(now);
  std::vector<PoolMember> revoked;
  std::vector<std::string> known;
  for (PoolMember& member : changed.members) {
    known.push_back(member.name);
    if (member.revoked || !contains(request.names, member.name)) continue;
    member.revoked = now;
    revoked.push_back(member);
  }
  for (const std::string& name : request.names) {
    if (contains(known, name)) continue;
    if (runs_in_own_folder(Role::agent, name) || runs_in_own_folder(Role::submit, name)) {
      return fail("{} runs beside the negotiator and can read the pool's key, so it cannot be revoked", name);
    }
    return fail("no machine named '{}' has joined{}", printable(name), suggestion(name, known));
  }
  if (request.tokens) changed.tokens.clear();
  ALLOT_TRY(store(std::move(changed)));
  return revoked;
}

Revocations MemberFile::revocations() const {
  Revocations list{.format = kMembershipFormat};
  for (const PoolMember& member : file_.members) {
    if (member.revoked) list.serials.push_back(member.serial);
  }
  return list;
}

bool MemberFile::runs_in_own_folder(Role role, const std::string& name) const {
  if (!is_daemon_name(name)) return false;
  if (role == Role::agent) return posix::exists(folder_.state(daemon_label(role, name)));
  const auto identity = posix::read_file(identity_file(folder_, daemon_label(role, name)));
  if (!identity) return false;
  const auto holder = net::holder_of(*identity);
  return holder && iequals(holder->name, name);
}

MembersFile MemberFile::without_expired(WallTime now) const {
  // A revoked certificate stays listed for a while after it expires, for the sake of clocks that are behind.
  constexpr Millis kClockAllowance = std::chrono::hours(24);
  MembersFile file = file_;
  std::erase_if(file.tokens, [&](const StoredJoinToken& token) { return token.expires <= now; });
  std::erase_if(file.members, [&](const PoolMember& member) {
    return member.expires && *member.expires + (member.revoked ? kClockAllowance : Millis{0}) <= now;
  });
  return file;
}

Status MemberFile::store(MembersFile file) {
  const std::string bytes = wire::encode(file);
  if (keep_) ALLOT_TRY(keep_(bytes));
  ALLOT_TRY(posix::write_file_atomically(members_file(folder_), bytes));
  allot::store::StateFile(members_file(folder_)).accept();
  file_ = std::move(file);
  return {};
}

}  // namespace allot::negotiator
