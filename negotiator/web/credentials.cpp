#include "negotiator/web/credentials.h"

#include <algorithm>
#include <memory>

#include <openssl/sha.h>

#include "negotiator/web/access.h"

namespace allot::web {
namespace {

constexpr size_t kCredentialIdLength = 8;

std::string digest_of(std::string_view secret) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

bool has_expired(const Credential& credential, WallTime now) {
  return credential.expires && *credential.expires <= now;
}

bool is_chosen(const Credential& credential, const RevokeCredentials& request) {
  if (credential.holder.user != request.user || request.which.empty()) return false;
  if (request.which == "sessions") return credential.kind != CredentialKind::token;
  return request.which == "all" || request.which == credential.id || request.which == credential.name;
}

}  // namespace

Status Credentials::restore(const std::string& digest, std::string_view stored) {
  std::optional<Credential> credential = wire::decode<Credential>(stored);
  if (!credential)
    return fail("the negotiator's database has a damaged Credential; put back a copy made by `allot backup`");
  by_digest_[digest] = *std::move(credential);
  return {};
}

Credentials::ByDigest::iterator Credentials::drop(ByDigest::iterator entry) {
  if (entry->second.kind != CredentialKind::link) store_(entry->first, std::nullopt, [](const Status&) {});
  return by_digest_.erase(entry);
}

Status Credentials::make_room_for(const Credential& credential) {
  std::vector<ByDigest::iterator> alike;
  for (auto entry = by_digest_.begin(); entry != by_digest_.end();) {
    const Credential& other = entry->second;
    if (has_expired(other, credential.made)) {
      entry = drop(entry);
      continue;
    }
    if (other.holder.user == credential.holder.user && other.kind == credential.kind) alike.push_back(entry);
    ++entry;
  }
  if (credential.kind == CredentialKind::token) {
    if (std::ranges::any_of(alike, [&](const auto& entry) { return entry->second.name == credential.name; }))
      return fail("you have a token named {}; revoke it, or choose another name", credential.name);
    if (alike.size() >= kMostCredentialsOfAKind) return fail("you have {} tokens; revoke one first", alike.size());
  } else if (alike.size() >= kMostCredentialsOfAKind) {
    drop(*std::ranges::min_element(alike, {}, [](const auto& entry) { return entry->second.made; }));
  }
  return {};
}

void Credentials::issue(Credential credential, Issued done) {
  const Result<std::string> secret = random_secret();
  const Result<std::string> id = random_secret();
  if (!secret || !id) return done(secret ? id.error() : secret.error());
  if (const Status room = make_room_for(credential); !room) return done(room.error());
  credential.id = id->substr(0, kCredentialIdLength);
  const std::string digest = digest_of(*secret);
  by_digest_[digest] = credential;
  const IssuedCredential issued{std::move(credential), *secret};
  if (issued.credential.kind == CredentialKind::link) return done(issued);
  store_(digest, wire::encode(issued.credential), [this, digest, issued, done = std::move(done)](const Status& stored) {
    if (stored) return done(issued);
    by_digest_.erase(digest);
    done(Error{"it cannot be stored: " + stored.error().message, true});
  });
}

const Credential* Credentials::find(std::string_view secret, WallTime now) const {
  const auto found = by_digest_.find(digest_of(secret));
  if (found == by_digest_.end() || found->second.kind == CredentialKind::link) return nullptr;
  return has_expired(found->second, now) ? nullptr : &found->second;
}

std::optional<Credential> Credentials::take_link(std::string_view secret, WallTime now) {
  const auto found = by_digest_.find(digest_of(secret));
  if (found == by_digest_.end() || found->second.kind != CredentialKind::link) return std::nullopt;
  Credential link = std::move(by_digest_.extract(found).mapped());
  return has_expired(link, now) ? std::nullopt : std::optional(std::move(link));
}

CredentialList Credentials::list(const std::string& user, WallTime now) const {
  CredentialList list;
  for (const auto& [digest, credential] : by_digest_) {
    if (credential.holder.user == user && credential.kind != CredentialKind::link && !has_expired(credential, now))
      list.credentials.push_back(credential);
  }
  std::ranges::sort(list.credentials, {}, &Credential::made);
  return list;
}

void Credentials::revoke(const RevokeCredentials& request, Revoked done) {
  struct Progress {
    Revoked done;
    CredentialList revoked;
    size_t unwritten = 1;
    std::optional<Error> failure;

    void on_written() {
      if (--unwritten == 0) failure ? done(*failure) : done(revoked);
    }
  };
  const auto progress = std::make_shared<Progress>(Progress{std::move(done)});
  for (auto entry = by_digest_.begin(); entry != by_digest_.end();) {
    const auto [digest, credential] = *entry++;
    if (!is_chosen(credential, request)) continue;
    by_digest_.erase(digest);
    if (credential.kind == CredentialKind::link) continue;
    progress->revoked.credentials.push_back(credential);
    ++progress->unwritten;
    store_(digest, std::nullopt, [this, progress, key = digest, kept = credential](const Status& stored) {
      if (!stored) {
        // It would be back after a restart, so it stays where it can be seen and revoked again.
        by_digest_[key] = kept;
        progress->failure = Error{"it is not revoked, as that cannot be stored: " + stored.error().message, true};
      }
      progress->on_written();
    });
  }
  progress->on_written();
}

}  // namespace allot::web
