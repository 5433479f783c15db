// Where a daemon listens, and the join token that tells another machine so.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/session.h"

namespace allot {

// The negotiator's, in a pool that is open to other machines. A submit daemon takes the next.
inline constexpr uint16_t kDefaultPoolPort = 7618;

struct Address {
  std::string host;  // a name, or an IP address without brackets
  uint16_t port = 0;

  // HOST:PORT, or [HOST]:PORT for IPv6.
  std::string text() const;
  bool is_loopback() const;
  bool is_wildcard() const { return host == "0.0.0.0" || host == "::"; }
};

// HOST, HOST:PORT, an IPv6 address, or [IPV6]:PORT.
Result<Address> parse_address(std::string_view text, uint16_t default_port = kDefaultPoolPort);

// allot1-ROLE-AUTHORITY-SECRET@HOST:PORT. The digest lets its holder check the negotiator before it sends the secret.
struct JoinToken {
  Role role = Role::agent;
  std::string authority_digest;
  std::string secret;
  Address negotiator;
  std::vector<Address> standbys;  // they follow it, after commas

  std::string text() const;
};

// An error never quotes the text, which may be most of a secret.
Result<JoinToken> parse_join_token(std::string_view text);

// "agent", "login" or "submit", as in a token and after `allot invite`.
std::string_view joining_word(Role role);
std::optional<Role> joining_role(std::string_view word);

}  // namespace allot
