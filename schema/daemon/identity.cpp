#include "schema/daemon/identity.h"

#include <unistd.h>

#include "schema/base/text.h"
#include "schema/daemon/greeting.h"
#include "schema/daemon/placement.h"
#include "schema/net/certificates.h"
#include "schema/posix/files.h"
#include "schema/proto/membership.h"

namespace allot {
namespace {

Result<std::string> read_or_make(const std::string& path, const std::function<Result<std::string>()>& make) {
  if (posix::exists(path)) return posix::read_file(path);
  ALLOT_ASSIGN(std::string made, make());
  ALLOT_TRY(posix::write_file_atomically(path, made));
  return made;
}

Result<std::string> certify_locally(const PoolFolder& folder, Role role, const std::string& name) {
  const std::string path = authority_file(folder);
  if (role != Role::negotiator && !posix::exists(path)) {
    return fail("the {} {} belongs to no pool yet: start a negotiator in {} first, or run `allot join`",
                role_in_words(role), name, folder.path);
  }
  if (!posix::exists(path) && (posix::exists(identity_file(folder, "submitd")) || !agents_in(folder).empty())) {
    return fail(
        "{} is missing, and the other daemons in {} would not trust a new one: restore it from a backup, or delete "
        "their identity.pem files too and let every other machine join again",
        path, folder.path);
  }
  ALLOT_ASSIGN(const std::string authority, read_or_make(path, net::make_authority));
  ALLOT_ASSIGN(const std::string key, net::make_private_key());
  ALLOT_ASSIGN(const std::string public_key, net::public_key_of(key));
  const auto certified = net::certify(authority, public_key, role, name);
  if (!certified) return located(path, certified.error());
  return key + certified->certificates;
}

Result<std::string> certificates_in(const Result<std::string_view>& frame) {
  if (!frame) return frame.error();
  const auto reply = wire::decode<JoinReply>(*frame);
  if (!reply) return fail("the negotiator's reply is malformed");
  if (!reply->refusal.empty()) return fail("the negotiator refused: {}", printable(reply->refusal));
  return reply->certificates;
}

Result<std::string> request_certificates_at(const Address& head, const JoinToken& token, const JoinRequest& request) {
  ALLOT_ASSIGN(const net::Tls tls, net::Tls::for_joining(token.authority_digest));
  net::EventLoop loop;
  Result<std::string> certificates;
  dial(loop, tls, head, Role::negotiator, LinkPurpose::join, [&](const Result<net::LinkPtr>& link) {
    if (!link) {
      certificates = Error{"cannot reach the negotiator at " + link.error().message, true};
      return loop.stop();
    }
    (*link)->send_message(request);
    (*link)->receive_one(3 * kOpeningPatience, [&](const Result<std::string_view>& frame) {
      certificates = certificates_in(frame);
      loop.stop();
    });
  });
  loop.run();
  return certificates;
}

// Of several heads, only the active one listens.
Result<std::string> request_certificates(const JoinToken& token, const JoinRequest& request) {
  Result<std::string> certificates = request_certificates_at(token.negotiator, token, request);
  for (const Address& standby : token.standbys) {
    if (certificates || !certificates.error().retry_may_help) break;
    certificates = request_certificates_at(standby, token, request);
  }
  return certificates;
}

Status check_folder_may_join(const PoolFolder& folder, const JoinToken& token) {
  if (posix::exists(authority_file(folder))) {
    return fail("{} holds a pool of its own: join from another folder, with --dir", folder.path);
  }
  if (token.role == Role::login && posix::exists(folder.state("submitd") + "/queue.db")) {
    return fail(
        "{} holds a queue, which a login node would not serve: once it is empty, stop its daemon, run "
        "`allot forget NAME` on the head, and move that folder away",
        folder.state("submitd"));
  }
  if (!has_joined(folder)) return {};
  ALLOT_ASSIGN(const std::string digest, posix::read_file(folder.joined_file()));
  if (trim(digest) == token.authority_digest) return {};
  return fail("{} belongs to another pool: join from another folder, with --dir", folder.path);
}

}  // namespace

std::string authority_file(const PoolFolder& folder) {
  return folder.state("negotiator") + "/authority.pem";
}

std::string identity_file(const PoolFolder& folder, std::string_view label) {
  return folder.state(label) + "/identity.pem";
}

Result<Identity> open_identity(const PoolFolder& folder, Role role, const std::string& name) {
  const std::string path = identity_file(folder, daemon_label(role, name));
  ALLOT_ASSIGN(const std::string text, read_or_make(path, [&] { return certify_locally(folder, role, name); }));
  auto tls = net::Tls::for_member(text);
  auto self = net::holder_of(text);
  if (!tls || !self) {
    return fail("{} is damaged ({}): restore it from a backup, or remove it and {}", path,
                (tls ? self.error() : tls.error()).message, has_joined(folder) ? "join again" : "start again");
  }
  if (program_role(self->role) != role) {
    return fail("{} is the certificate of the {} {}, and no {} can use it", path, role_in_words(self->role), self->name,
                role_in_words(role));
  }
  return Identity{*std::move(self), *std::move(tls)};
}

Status join_pool(const PoolFolder& folder, const JoinToken& token, const std::string& name) {
  ALLOT_TRY(check_folder_may_join(folder, token));
  const std::string label = daemon_label(token.role, name);
  ALLOT_TRY(posix::make_folders(folder.state(label), 0700));
  // The key is on disk before it is sent, so that the negotiator knows a second attempt for the same machine.
  const std::string key_file = folder.state(label) + "/joining.pem";
  ALLOT_ASSIGN(const std::string key, read_or_make(key_file, net::make_private_key));
  ALLOT_ASSIGN(const std::string public_key, net::public_key_of(key));
  ALLOT_ASSIGN(const std::string certificates,
               request_certificates(token, {token.secret, token.role, name, public_key}));
  ALLOT_TRY(posix::write_file_atomically(folder.negotiator_address_file(), token.negotiator.text() + "\n", 0644));
  std::vector<std::string> standbys;
  standbys.reserve(token.standbys.size());
  for (const Address& standby : token.standbys) standbys.push_back(standby.text());
  ALLOT_TRY(note_heads(folder, standbys));
  ALLOT_TRY(posix::write_file_atomically(folder.joined_file(), token.authority_digest + "\n", 0644));
  ALLOT_TRY(posix::write_file_atomically(identity_file(folder, label), key + certificates));
  ::unlink(key_file.c_str());
  return {};
}

}  // namespace allot
