// The links, sessions and tokens that stand for users. Only a digest of each secret is kept.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "negotiator/web/ask.h"
#include "schema/proto/web_access.h"

namespace allot::web {

inline constexpr Seconds kLinkTime{300};
inline constexpr size_t kMostCredentialsOfAKind = 32;  // for each user

// Sessions and tokens are stored, and links are not. A secret works only once it is on disk, and stops working at once.
class Credentials {
 public:
  using Store = decltype(PoolAccess::store);
  using Issued = std::function<void(Result<IssuedCredential>)>;
  using Revoked = std::function<void(Result<CredentialList>)>;

  explicit Credentials(Store store) : store_(std::move(store)) {}

  Status restore(const std::string& digest, std::string_view stored);

  // Gives it an id and a secret. One link or session too many ends the holder's oldest, and a token is refused.
  void issue(Credential credential, Issued done);
  // Null if there is none, or it has expired.
  const Credential* find(std::string_view secret, WallTime now) const;
  // A link is given out only once.
  std::optional<Credential> take_link(std::string_view secret, WallTime now);

  // The user's sessions and tokens, the oldest first.
  CredentialList list(const std::string& user, WallTime now) const;
  void revoke(const RevokeCredentials& request, Revoked done);

 private:
  using ByDigest = std::map<std::string, Credential>;

  Status make_room_for(const Credential& credential);
  ByDigest::iterator drop(ByDigest::iterator entry);

  Store store_;
  ByDigest by_digest_;
};

}  // namespace allot::web
